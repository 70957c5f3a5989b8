convert_sources += files(
  'daemon-job.c',
  'job.c',
  'request.c',
  'verify.c',
  'watcher.c',
)
