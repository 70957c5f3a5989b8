common_sources = []
common_libraries = [cjson, xxhash, zstd]

subdir('base')
subdir('elf')
subdir('lines')
subdir('nettrace')
subdir('unwind')
subdir('store')
subdir('varlink')

common_dep = declare_dependency(
  link_with: static_library(
    'common',
    common_sources,
    include_directories: root_include,
    dependencies: common_libraries,
  ),
  include_directories: root_include,
  dependencies: common_libraries,
)
