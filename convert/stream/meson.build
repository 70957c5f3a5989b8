convert_sources += files(
  'catalog-copy.c',
  'catalog.c',
  'named-frames.c',
  'output.c',
  'range-map.c',
  'warnings.c',
)
