common_sources = files(
  'base/array.c',
  'base/buffer.c',
  'base/cgroup-path.c',
  'base/clock.c',
  'base/error.c',
  'base/hash.c',
  'base/id-map.c',
  'base/interner.c',
  'base/io.c',
  'base/json.c',
  'base/log.c',
  'base/paths.c',
  'base/programs.c',
  'base/quota.c',
  'base/text.c',
  'base/thread.c',
  'base/time-format.c',
  'base/time-parse.c',
  'store/layout.c',
  'store/summary-frame.c',
  'varlink/channel.c',
  'varlink/client.c',
)
common_libraries = [cjson, xxhash, zstd]

subdir('nettrace')
subdir('elf')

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
