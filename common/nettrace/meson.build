common_sources += files('universal.c', 'writer.c')
