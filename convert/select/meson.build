convert_sources += files(
  'backlog.c',
  'focus.c',
  'hosts.c',
  'interpreter-fold.c',
  'process-totals.c',
  'selection.c',
  'selector.c',
  'summary.c',
)
