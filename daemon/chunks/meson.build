daemon_sources += files(
  'chunk-encoder.c',
  'chunk-lines.c',
  'chunk-names.c',
  'chunk-summary.c',
  'chunker.c',
  'described-frames.c',
  'stack.c',
  'tick-beats.c',
)
