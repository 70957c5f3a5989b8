daemon_sources += files('weave.c')
