daemon_sources += files(
  'collector.c',
  'keeper.c',
  'narrator.c',
  'pipeline.c',
  'plan.c',
  'recorder-budget.c',
  'recorder-plans.c',
  'recorder-status.c',
  'recorder.c',
  'recording.c',
  'saved-settings.c',
  'trimmer.c',
)
