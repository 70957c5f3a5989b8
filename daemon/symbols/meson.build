daemon_sources += files(
  'binary-cache.c',
  'binary.c',
  'debug-file.c',
  'file-finder.c',
  'file-loader.c',
  'generated-code.c',
  'kallsyms.c',
  'kernel-modules.c',
  'kernel-symbols.c',
  'mapped-file.c',
  'roots.c',
  'vdso.c',
)
