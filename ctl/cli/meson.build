ctl_sources += files(
  'command-line.c',
  'flags.c',
  'hints.c',
  'output-file.c',
  'print.c',
  'progress.c',
  'times.c',
)
