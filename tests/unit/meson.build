cmocka = dependency('cmocka')

foreach name : ['containers', 'cursor', 'nettrace', 'nettrace_v4', 'store_names', 'text', 'time']
  executable('test_' + name, 'test_' + name + '.c', dependencies: [cmocka, convert_dep])
endforeach

foreach name : ['address_space', 'cgroup_path', 'kernel_version']
  executable('test_' + name, 'test_' + name + '.c', dependencies: [cmocka, daemon_dep])
endforeach
