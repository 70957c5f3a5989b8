daemon_sources += files('ruby.c')
