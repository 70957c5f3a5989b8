common_sources += files(
  'layout.c',
  'summary-frame.c',
)
