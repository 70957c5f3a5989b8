executable('list_symbols', 'list_symbols.c', dependencies: daemon_dep)
