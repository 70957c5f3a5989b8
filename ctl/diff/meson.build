ctl_sources += files(
  'changes.c',
  'stacks.c',
)
