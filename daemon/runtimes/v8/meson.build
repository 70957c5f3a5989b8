daemon_sources += files('binary.c', 'inlining.c', 'landmarks.c', 'lines.c', 'names.c', 'v8.c', 'weave.c')
