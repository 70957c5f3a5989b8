daemon_sources += files('cold-part.c', 'description.c', 'detect.c', 'python.c')
