daemon_sources += files(
  'pipeline.c',
  'plan.c',
  'recorder.c',
  'recording.c',
  'saved-settings.c',
  'trimmer.c',
)
