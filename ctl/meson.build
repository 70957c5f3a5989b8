ctl_main = files('main.c')
ctl_sources = files(
  'call.c',
  'cells.c',
  'command-line.c',
  'flags.c',
  'output-file.c',
  'print.c',
  'profile.c',
  'record/command.c',
  'record/private-daemon.c',
  'quality.c',
  'query.c',
  'state.c',
  'times.c',
  'totals.c',
  'verbs/convert.c',
  'verbs/events.c',
  'verbs/export.c',
  'verbs/gcstats.c',
  'verbs/jitstats.c',
  'verbs/record.c',
  'verbs/report.c',
  'verbs/start.c',
  'verbs/status.c',
  'verbs/stop.c',
)

ctl_dep = declare_dependency(
  link_with: static_library('ctl', ctl_sources, dependencies: convert_dep),
  dependencies: convert_dep,
)
