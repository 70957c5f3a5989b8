daemon_sources += files(
  'code-map.c',
  'file-reading.c',
  'followed-file.c',
  'fork-origin.c',
  'function-name.c',
  'go.c',
  'jitdump.c',
  'jvm-flags.c',
  'perf-map.c',
  'python-trampolines.c',
  'runtime-events.c',
  'runtime-files.c',
  'runtimes.c',
  'source.c',
  'table.c',
  'target.c',
  'thread-ids.c',
)

subdir('dotnet')
subdir('interpreters')
subdir('php')
subdir('python')
subdir('ruby')
