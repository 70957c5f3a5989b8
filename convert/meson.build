convert_main = files('main.c')
convert_sources = files(
  'job/daemon-job.c',
  'job/job.c',
  'job/request.c',
  'read/address-spaces.c',
  'read/byte-stream.c',
  'read/files.c',
  'read/gzip.c',
  'read/input.c',
  'read/merge.c',
  'read/nettrace.c',
  'read/sources.c',
  'read/unwrap.c',
  'read/zip.c',
  'read/zstd.c',
  'select/selection.c',
  'select/selector.c',
  'select/summary.c',
  'stream/catalog.c',
  'stream/named-frames.c',
  'stream/range-map.c',
  'stream/warnings.c',
  'write/announcer.c',
  'write/folded.c',
  'write/formats.c',
  'write/frames.c',
  'write/gc-history.c',
  'write/gc-stats.c',
  'write/jit-history.c',
  'write/jit-stats.c',
  'write/nettrace.c',
  'write/output.c',
  'write/quality.c',
  'write/report.c',
  'write/runtime-stats.c',
  'write/speedscope.c',
  'write/tally.c',
  'write/writer.c',
)

convert_libraries = [
  common_dep,
  dependency('zlib'),
  # read/zip.c loads it when it meets a zip.
  dependency('libarchive').partial_dependency(compile_args: true),
  cc.find_library('dl', required: false),
]

convert_dep = declare_dependency(
  link_with: static_library('convert', convert_sources, dependencies: convert_libraries),
  dependencies: convert_libraries,
)
