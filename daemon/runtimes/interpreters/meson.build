daemon_sources += files('function-table.c', 'interpreted-process.c', 'late-descriptions.c', 'weave.c')
