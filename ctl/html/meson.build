ctl_sources += files(
  'speedscope-files.c',
  'speedscope-page.c',
)
ctl_sources += custom_target(
  input: 'speedscope-page.js',
  output: 'speedscope-page-js.c',
  command: [embed, 'speedscope_page_js', '@INPUT@'],
  capture: true,
)
