ctl_sources += files(
  'command-line.c',
  'flags.c',
  'output-file.c',
  'print.c',
  'progress.c',
  'times.c',
)
