ctl_sources += files(
  'cells.c',
  'chart.c',
  'peak.c',
  'quality.c',
  'report-tables.c',
  'source-text.c',
  'totals.c',
)
