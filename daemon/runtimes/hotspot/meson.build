daemon_sources += files(
  'blobs.c',
  'frames.c',
  'hotspot.c',
  'interpreter.c',
  'jvm-process.c',
  'jvm.c',
  'layout.c',
  'machine-code.c',
  'memory.c',
  'methods.c',
  'scopes.c',
  'stub-names.c',
)
