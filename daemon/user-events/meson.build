daemon_sources += files(
  'event-header.c',
  'fields.c',
  'format.c',
  'listing.c',
  'lookout.c',
  'producers.c',
  'rings.c',
  'subscriptions.c',
  'targets.c',
  'tenure.c',
  'tracefs.c',
  'tracepoint.c',
  'type-table.c',
  'user-events.c',
)
daemon_libraries += dependency('libtraceevent', version: '>= 1.5')
