convert_sources += files(
  'backlog.c',
  'focus.c',
  'hosts.c',
  'input-end.c',
  'interpreter-fold.c',
  'offers.c',
  'process-totals.c',
  'selection.c',
  'selector.c',
  'summary.c',
)
