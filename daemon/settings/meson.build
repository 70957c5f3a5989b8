daemon_sources += files(
  'config-file.c',
  'config.c',
  'dotnet-providers.c',
  'retention.c',
  'rule.c',
  'scope-change.c',
  'scope.c',
  'settings.c',
)
