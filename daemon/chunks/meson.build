daemon_sources += files(
  'chunk-encoder.c',
  'chunk-levels.c',
  'chunk-lines.c',
  'chunk-names.c',
  'chunk-summary.c',
  'chunker.c',
  'described-frames.c',
  'level-summary.c',
  'stack.c',
  'tick-beats.c',
)
