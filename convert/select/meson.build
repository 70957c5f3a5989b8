convert_sources += files(
  'selection.c',
  'selector.c',
  'summary.c',
)
