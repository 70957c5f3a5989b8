convert_main = files('main.c', 'sandbox.c')
convert_sources = files(
  'payload/decoder.c',
  'payload/known-events.c',
  'payload/layout.c',
  'payload/scalars.c',
  'read/address-spaces.c',
  'read/byte-stream.c',
  'read/decoded-chunk.c',
  'read/files.c',
  'read/folded.c',
  'read/foreign.c',
  'read/gzip.c',
  'read/input.c',
  'read/lttng.c',
  'read/merge.c',
  'read/nettrace.c',
  'read/perf-events.c',
  'read/perf-script.c',
  'read/perf-stacks.c',
  'read/perf-syntax.c',
  'read/perf-waits.c',
  'read/perfcollect-maps.c',
  'read/perfcollect.c',
  'read/read-ahead.c',
  'read/runtime-names.c',
  'read/runtime-order.c',
  'read/runtime-trace.c',
  'read/sources.c',
  'read/spool.c',
  'read/text-lines.c',
  'read/text.c',
  'read/unwrap.c',
  'read/zip.c',
  'read/zstd.c',
  'stream/catalog-copy.c',
  'stream/catalog.c',
  'stream/named-frames.c',
  'stream/range-map.c',
  'stream/warnings.c',
)
subdir('job')
subdir('select')
subdir('write')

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
