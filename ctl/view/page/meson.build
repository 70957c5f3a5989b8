page_files = files('index.html', 'view.css', 'view.js')
page_folder = get_option('datadir') / 'nettraced/view'

install_data(page_files, install_dir: page_folder)
if get_option('speedscope') != ''
  install_subdir(get_option('speedscope'), install_dir: page_folder / 'speedscope', strip_directory: true)
  install_data(get_option('speedscope') / '../../LICENSE', install_dir: page_folder / 'speedscope')
endif

# For the tracectl in the build folder.
foreach file : page_files
  configure_file(input: file, output: '@PLAINNAME@', copy: true)
endforeach
