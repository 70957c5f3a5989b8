daemon_sources += files('binary.c', 'jit.c', 'layouts.c', 'names.c', 'php.c')
