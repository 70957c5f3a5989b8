executable('list_symbols', 'list_symbols.c', dependencies: daemon_dep)
executable('compare_with_libdw', 'compare_with_libdw.c', dependencies: [daemon_dep, dependency('libdw')])
executable('read_cuts', 'read_cuts.c', dependencies: convert_dep)
