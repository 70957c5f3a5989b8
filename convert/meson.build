convert_main = files('main.c', 'sandbox.c')
convert_sources = []

subdir('stream')
subdir('payload')
subdir('read')
subdir('write')
subdir('select')
subdir('job')

convert_libraries = [
  common_dep,
  dependency('zlib'),
  threads,
  # read/zip.c loads it when it meets a zip.
  dependency('libarchive').partial_dependency(compile_args: true),
  cc.find_library('dl', required: false),
]

convert_dep = declare_dependency(
  link_with: static_library('convert', convert_sources, dependencies: convert_libraries),
  dependencies: convert_libraries,
)

lttng_graph_sources = files('lttng/fields.c', 'lttng/graph.c', 'lttng/records.c')
lttng_sources = lttng_graph_sources + files('lttng/child.c', 'lttng/damage.c', 'lttng/main.c')
