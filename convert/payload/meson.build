convert_sources += files(
  'decoder.c',
  'known-events.c',
  'layout.c',
  'scalars.c',
)
