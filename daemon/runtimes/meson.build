daemon_sources += files('none.c')
