daemon_sources += files('python.c')
