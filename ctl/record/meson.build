ctl_sources += files(
  'command.c',
  'private-daemon.c',
)
