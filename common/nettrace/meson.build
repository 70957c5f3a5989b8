common_sources += files(
  'reader.c',
  'sample-profiler.c',
  'time-queue.c',
  'universal-read.c',
  'universal.c',
  'writer.c',
)
