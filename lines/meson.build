lines_sources = files('main.c', 'sandbox.c')
