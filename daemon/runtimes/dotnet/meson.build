daemon_sources += files(
  'assemblies.c',
  'channel.c',
  'dotnet.c',
  'events.c',
  'frames.c',
  'ipc.c',
  'managed-rows.c',
  'methods.c',
  'pe-image.c',
  'ready-to-run.c',
  'stubs.c',
  'types.c',
)
