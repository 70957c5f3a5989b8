ctl_sources += files(
  'answer.c',
  'http.c',
)
