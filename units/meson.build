foreach service : ['nettraced', 'nettraced-opener', 'nettraced-convert@', 'nettraced-push', 'nettraced-pin@']
  configure_file(
    input: service + '.service.in',
    output: service + '.service',
    configuration: {
      'bindir': get_option('prefix') / get_option('bindir'),
      'libexecdir': get_option('prefix') / get_option('libexecdir'),
    },
    install_dir: get_option('systemd_unit_dir'),
  )
endforeach
install_data(
  'nettraced.socket',
  'nettraced-opener.socket',
  'nettraced-convert.socket',
  install_dir: get_option('systemd_unit_dir'),
)
install_data('nettraced.tmpfiles', rename: 'nettraced.conf', install_dir: 'lib/tmpfiles.d')
install_data('nettraced.sysusers', rename: 'nettraced.conf', install_dir: 'lib/sysusers.d')
install_data('nettraced.conf', install_dir: get_option('datadir') / 'nettraced')
