ctl_main = files('main.c')
ctl_sources = files(
  'call.c',
  'cells.c',
  'command-line.c',
  'flags.c',
  'output-file.c',
  'print.c',
  'profile.c',
  'progress.c',
  'record/command.c',
  'record/private-daemon.c',
  'quality.c',
  'query.c',
  'state.c',
  'symbols/cache.c',
  'symbols/folder.c',
  'symbols/http.c',
  'symbols/identity.c',
  'symbols/late-names.c',
  'symbols/r2rmap.c',
  'symbols/relay.c',
  'symbols/search.c',
  'symbols/server.c',
  'times.c',
  'totals.c',
  'verbs/convert.c',
  'verbs/doctor.c',
  'verbs/events.c',
  'verbs/export.c',
  'verbs/gcstats.c',
  'verbs/jitstats.c',
  'verbs/record.c',
  'verbs/reload.c',
  'verbs/report.c',
  'verbs/start.c',
  'verbs/status.c',
  'verbs/stop.c',
  'verbs/verify.c',
)

# libcurl is loaded only when a URL is given, so the build takes just its headers.
curl_headers = dependency('libcurl').partial_dependency(compile_args: true, includes: true)
ctl_libraries = [convert_dep, threads, cc.find_library('dl', required: false)]

ctl_dep = declare_dependency(
  link_with: static_library('ctl', ctl_sources, dependencies: [ctl_libraries, curl_headers]),
  dependencies: ctl_libraries,
)

install_data(
  'completion/tracectl.sh',
  rename: 'tracectl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('completion/_tracectl', install_dir: get_option('datadir') / 'zsh/vendor-completions')
