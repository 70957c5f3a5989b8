convert_sources += files(
  'decoder.c',
  'field-values.c',
  'known-events.c',
  'layout.c',
  'record-types.c',
  'scalars.c',
  'summed-events.c',
)
