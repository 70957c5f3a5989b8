ctl_sources += files(
  'cells.c',
  'chart.c',
  'peak.c',
  'quality.c',
  'totals.c',
)
