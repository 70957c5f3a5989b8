daemon_sources += files(
  'address-space.c',
  'event-type.c',
  'flood-gate.c',
  'oom-kill.c',
  'record.c',
  'sieve.c',
)
