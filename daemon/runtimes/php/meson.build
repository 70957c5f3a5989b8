daemon_sources += files('php.c')
