common_sources += files(
  'blocks.c',
  'labels.c',
  'method-names.c',
  'reader.c',
  'sample-profiler.c',
  'time-queue.c',
  'universal-read.c',
  'universal.c',
  'utf16.c',
  'v4-fields.c',
  'v4-reader.c',
  'writer.c',
)
