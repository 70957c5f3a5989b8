project(
  'nettraced',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-fstack-clash-protection',
    '-fstack-protector-strong',
  ),
  language: 'c',
)
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

cjson = dependency('libcjson')
libbpf = dependency('libbpf', version: '>= 1.0')
libelf = dependency('libelf')
libseccomp = dependency('libseccomp')
libsystemd = dependency('libsystemd')
threads = dependency('threads')
xxhash = dependency('libxxhash', version: '>= 0.8')
zstd = dependency('libzstd', version: '>= 1.4')

# The way from bindir to the prefix, for programs that look for each other.
to_prefix = ''
foreach _ : get_option('bindir').split('/')
  to_prefix += '../'
endforeach
config = configuration_data()
config.set_quoted('PROJECT_VERSION', meson.project_version())
config.set('PROGRAM_FOLDERS_RELATIVE', '"@0@@1@/"'.format(to_prefix, get_option('libexecdir')))
config.set('DATA_FOLDER_RELATIVE', '"@0@@1@/nettraced/"'.format(to_prefix, get_option('datadir')))
configure_file(output: 'build-config.h', configuration: config)

# Includes start at the project's root, so each one shows which folder it reaches into.
root_include = include_directories('.')

subdir('common')
subdir('bpf')
subdir('opener')
subdir('relay')
subdir('lines')
subdir('daemon')
subdir('convert')
subdir('ctl')
subdir('units')

line_helper = executable(
  'nettraced-lines',
  lines_sources,
  dependencies: [opener_dep, libseccomp],
  install: true,
  install_dir: get_option('libexecdir'),
)
nettraced = executable(
  'nettraced',
  daemon_main,
  dependencies: daemon_dep,
  link_depends: line_helper,
  install: true,
)
tracectl = executable('tracectl', ctl_main, dependencies: ctl_dep, install: true)
executable(
  'nettraced-opener',
  opener_main,
  dependencies: opener_dep,
  install: true,
  install_dir: get_option('libexecdir'),
)
executable(
  'nettraced-relay',
  relay_sources,
  dependencies: opener_dep,
  install: true,
  install_dir: get_option('libexecdir'),
)
executable(
  'nettraced-convert',
  convert_main,
  dependencies: [convert_dep, libseccomp],
  install: true,
  install_dir: get_option('libexecdir'),
)
executable(
  'nettraced-lttng',
  lttng_sources,
  dependencies: [common_dep, dependency('babeltrace2')],
  install: true,
  install_dir: get_option('libexecdir'),
)

subdir('docs/man')

if get_option('tests')
  subdir('tests')
  # Here, since a daemon looks for its opener and its converter beside itself.
  executable('nettraced-replay', daemon_main, replay_sources, dependencies: daemon_dep)
  executable('nettraced-scripted', daemon_main, scripted_sources, dependencies: daemon_dep)
  executable('nettraced-toy', daemon_main, toy_sources, dependencies: daemon_dep)
endif
if get_option('tests') or get_option('fuzz')
  subdir('tests/fuzz')
endif
