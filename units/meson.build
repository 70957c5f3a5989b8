configure_file(
  input: 'nettraced.service.in',
  output: 'nettraced.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: get_option('systemd_unit_dir'),
)
install_data('nettraced.socket', install_dir: get_option('systemd_unit_dir'))
install_data('nettraced.sysusers', rename: 'nettraced.conf', install_dir: 'lib/sysusers.d')
install_data('nettraced.conf', install_dir: get_option('datadir') / 'nettraced')
