daemon_sources += files(
  'channel.c',
  'dotnet.c',
  'events.c',
  'frames.c',
  'ipc.c',
  'methods.c',
  'ready-to-run.c',
  'stubs.c',
  'types.c',
)
