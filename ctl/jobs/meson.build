ctl_sources += files(
  'call.c',
  'follow.c',
  'pin-marks.c',
  'profile.c',
  'push-protocols.c',
  'query.c',
  'relay-timeline.c',
  'relay.c',
  'state.c',
  'stream-chunks.c',
)
