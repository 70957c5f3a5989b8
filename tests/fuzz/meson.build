# Each fuzz_NAME.c is a libFuzzer program, which tests/harness/fuzz.py builds with -Dfuzz=true. Other builds
# only compile them, so that the project's warnings and clang-tidy cover them.
fuzz_targets = [
  'unwind',
  'debug_data',
  'demangle',
  'dotnet_tracepoint',
  'elf',
  'eventpipe',
  'input',
  'jitdump',
  'lttng_replies',
  'payload',
  'record_jobs',
  'perf_map',
  'ready_to_run',
  'go_table',
  'user_event',
  'varlink',
]

foreach name : fuzz_targets
  program = 'fuzz_' + name
  code = name in ['input', 'lttng_replies', 'record_jobs', 'payload', 'varlink'] ? convert_dep : daemon_dep
  if name == 'user_event'
    code = [daemon_dep, convert_dep]
  endif
  if get_option('fuzz')
    executable(program, program + '.c', dependencies: code, link_args: '-fsanitize=fuzzer')
  else
    static_library(program, program + '.c', dependencies: code)
  endif
endforeach

if get_option('fuzz')
  executable('fuzz_symbol_files', 'fuzz_symbol_files.c', dependencies: ctl_dep, link_args: '-fsanitize=fuzzer')
else
  static_library('fuzz_symbol_files', 'fuzz_symbol_files.c', dependencies: ctl_dep)
endif

lttng_code = [convert_dep, dependency('babeltrace2')]
if get_option('fuzz')
  executable(
    'fuzz_lttng_trace',
    ['fuzz_lttng_trace.c', lttng_graph_sources],
    dependencies: lttng_code,
    link_args: [
      '-fsanitize=fuzzer',
      '-Wl,--wrap=records_add',
      '-Wl,--defsym=coverage_start=__start___sancov_cntrs,--defsym=coverage_stop=__stop___sancov_cntrs',
    ],
  )
else
  static_library('fuzz_lttng_trace', 'fuzz_lttng_trace.c', dependencies: lttng_code)
endif
