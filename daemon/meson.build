fs = import('fs')

descriptions = configuration_data()
foreach key, name : {'RECORDER': 'io.nettraced.Recorder', 'SERVICE': 'org.varlink.service'}
  text = fs.read('control' / name + '.varlink')
  descriptions.set(key, text.replace('"', '\\"').replace('\n', '\\n'))
endforeach

daemon_main = files('main.c')
daemon_sources = files('daemon.c')
daemon_sources += configure_file(
  input: 'control/interfaces.c.in',
  output: 'interfaces.c',
  configuration: descriptions,
)
daemon_libraries = [common_dep, libbpf, libsystemd, opener_dep, relay_client_dep, threads]

subdir('base')
subdir('settings')
subdir('opener')
subdir('perf')
subdir('symbols')
subdir('records')
subdir('capture')
subdir('runtimes')
subdir('process')
subdir('store')
subdir('chunks')
subdir('recorder')
subdir('triggers')
subdir('control')

daemon_dep = declare_dependency(
  link_with: static_library('daemon', daemon_sources, bpf_skeletons, dependencies: daemon_libraries),
  dependencies: daemon_libraries,
)
