ctl_sources += files(
  'cells.c',
  'chart.c',
  'climb.c',
  'fields.c',
  'peak.c',
  'quality.c',
  'report-tables.c',
  'source-text.c',
  'status.c',
  'totals.c',
)
