daemon_sources += files('binary.c', 'jit.c', 'names.c', 'ruby.c', 'weave.c')
