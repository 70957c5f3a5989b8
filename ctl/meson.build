ctl_main = files('main.c')
ctl_sources = []

subdir('cli')
subdir('net')
subdir('show')
subdir('symbols')
subdir('html')
subdir('jobs')
subdir('diff')
subdir('record')
subdir('view')
subdir('verbs')

# libcurl and libmicrohttpd are loaded only when they are needed, so the build takes just their headers.
loaded_headers = []
foreach library : ['libcurl', 'libmicrohttpd']
  loaded_headers += dependency(library).partial_dependency(compile_args: true, includes: true)
endforeach
ctl_libraries = [convert_dep, threads, cc.find_library('dl', required: false), cc.find_library('m')]

ctl_dep = declare_dependency(
  link_with: static_library('ctl', ctl_sources, dependencies: [ctl_libraries, loaded_headers]),
  dependencies: ctl_libraries,
)

install_data(
  'completion/tracectl.sh',
  rename: 'tracectl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('completion/_tracectl', install_dir: get_option('datadir') / 'zsh/vendor-completions')
