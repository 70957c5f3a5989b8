daemon_sources += files(
  'binary-cache.c',
  'binary.c',
  'kallsyms.c',
  'kernel-symbols.c',
  'mapped-file.c',
  'vdso.c',
)
