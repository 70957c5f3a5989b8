common_sources += files(
  'debug-section.c',
  'dwarf-file.c',
  'dwarf-lines.c',
  'dwarf-names.c',
  'dwarf-unit.c',
  'go-lines.c',
  'line-table.c',
  'presence.c',
  'related-files.c',
  'source-lines.c',
  'targets.c',
)
common_libraries += [dependency('libdw'), dependency('zlib')]
