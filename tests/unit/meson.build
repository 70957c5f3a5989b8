cmocka = dependency('cmocka')

foreach name : ['containers', 'cursor', 'nettrace', 'nettrace_v4', 'store_names', 'text', 'time']
  executable('test_' + name, 'test_' + name + '.c', dependencies: [cmocka, convert_dep])
endforeach

foreach name : [
  'address_space', 'appearance', 'census', 'cgroup_path', 'code_map', 'errands', 'flood_gate',
  'frame_pairing', 'governor', 'hotspot', 'il_maps', 'kernel_version', 'oom', 'opener', 'pipeline', 'probes',
  'record', 'retention', 'rows', 'sieve', 'store_order', 'thinning', 'tick_beats', 'user_event_format',
]
  executable('test_' + name, 'test_' + name + '.c', dependencies: [cmocka, daemon_dep])
endforeach

executable('test_summaries', 'test_summaries.c', dependencies: [cmocka, daemon_dep, convert_dep])

wrap_arguments = []
foreach call : [
  'malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'pthread_create',
  'ZSTD_createCCtx', 'ZSTD_createDCtx', 'ZSTD_compressStream2', 'ZSTD_decompressStream',
  'openat64', 'read', 'write', 'ftruncate64', 'fsync', 'fdatasync', 'renameat', 'unlinkat',
]
  wrap_arguments += '-Wl,--wrap=' + call
endforeach
executable('test_store_faults', 'test_store_faults.c', dependencies: [cmocka, daemon_dep], link_args: wrap_arguments)
