ctl_sources += files(
  'boxes.c',
  'change-picture.c',
  'changes.c',
  'print-changes.c',
  'stacks.c',
)
