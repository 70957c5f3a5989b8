convert_sources += files(
  'catalog-copy.c',
  'catalog.c',
  'found-lines.c',
  'named-frames.c',
  'output.c',
  'range-map.c',
  'warnings.c',
)
