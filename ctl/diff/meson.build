ctl_sources += files(
  'change-picture.c',
  'changes.c',
  'stacks.c',
)
