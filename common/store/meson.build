common_sources += files(
  'layout.c',
  'levels.c',
  'summary-frame.c',
)
