common_sources += files(
  'channel.c',
  'client.c',
)
