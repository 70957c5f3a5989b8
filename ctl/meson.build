ctl_main = files('main.c')
ctl_sources = files(
  'call.c',
  'cells.c',
  'chart.c',
  'command-line.c',
  'diff/changes.c',
  'diff/stacks.c',
  'flags.c',
  'follow.c',
  'http.c',
  'output-file.c',
  'peak.c',
  'print.c',
  'profile.c',
  'progress.c',
  'push/answer.c',
  'record/command.c',
  'record/private-daemon.c',
  'quality.c',
  'query.c',
  'state.c',
  'stream-chunks.c',
  'symbols/cache.c',
  'symbols/folder.c',
  'symbols/identity.c',
  'symbols/late-names.c',
  'symbols/r2rmap.c',
  'symbols/relay.c',
  'symbols/search.c',
  'symbols/server.c',
  'times.c',
  'totals.c',
  'verbs/convert.c',
  'verbs/diff.c',
  'verbs/doctor.c',
  'verbs/events.c',
  'verbs/export.c',
  'verbs/gcstats.c',
  'verbs/jitstats.c',
  'verbs/metrics.c',
  'verbs/pin.c',
  'verbs/push.c',
  'verbs/record.c',
  'verbs/reload.c',
  'verbs/report.c',
  'verbs/start.c',
  'verbs/status.c',
  'verbs/stop.c',
  'verbs/timeline.c',
  'verbs/verify.c',
  'verbs/view.c',
  'view/routes.c',
  'view/server.c',
)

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
subdir('view/page')
