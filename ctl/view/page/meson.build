page_folder = get_option('datadir') / 'nettraced/view'

# `./dev build` bundles the script and the styles into the same folder, which takes npm.
configure_file(input: 'index.html', output: 'index.html', copy: true)
install_subdir(
  meson.current_build_dir(),
  install_dir: page_folder,
  strip_directory: true,
  exclude_directories: 'speedscope',
)
if get_option('speedscope') != ''
  install_subdir(get_option('speedscope'), install_dir: page_folder / 'speedscope', strip_directory: true)
  install_data(get_option('speedscope') / '../../LICENSE', install_dir: page_folder / 'speedscope')
endif
