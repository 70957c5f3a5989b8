# The pages are made from the programs' own help, so a cross build has none.
if not meson.can_run_host_binaries()
  subdir_done()
endif

make_page = find_program('make_page.py')
foreach page, source : {
  'tracectl.1': tracectl,
  'nettraced.8': nettraced,
  'nettraced.conf.5': files('../../units/nettraced.conf'),
}
  custom_target(
    page,
    input: page + '.in',
    output: page,
    command: [make_page, page, meson.project_version(), source, '@INPUT@'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
