# Each fuzz_NAME.c is a libFuzzer program, which tests/harness/fuzz.py builds with -Dfuzz=true. Other builds
# only compile them, so that the project's warnings and clang-tidy cover them.
fuzz_targets = {
  'allocator_file': daemon_dep,
  'appearance': daemon_dep,
  'debug_data': daemon_dep,
  'demangle': daemon_dep,
  'dotnet_tracepoint': daemon_dep,
  'elf': daemon_dep,
  'eventpipe': daemon_dep,
  'go_table': common_dep,
  'heaps': convert_dep,
  'hotspot': daemon_dep,
  'input': convert_dep,
  'jitdump': daemon_dep,
  'lines': common_dep,
  'line_chain': daemon_dep,
  'lttng_replies': convert_dep,
  'managed_rows': daemon_dep,
  'opener': opener_dep,
  'payload': convert_dep,
  'perf_data': convert_dep,
  'perf_map': daemon_dep,
  'php': daemon_dep,
  'portable_pdb': daemon_dep,
  'python': daemon_dep,
  'ready_to_run': daemon_dep,
  'record_jobs': convert_dep,
  'ruby': daemon_dep,
  'stack_table': ctl_dep,
  'symbol_files': ctl_dep,
  'unwind': daemon_dep,
  'user_event': [daemon_dep, convert_dep],
  'v8': daemon_dep,
  'varlink': convert_dep,
  'walkers': daemon_dep,
}

foreach name, code : fuzz_targets
  program = 'fuzz_' + name
  if get_option('fuzz')
    executable(program, program + '.c', dependencies: code, link_args: '-fsanitize=fuzzer')
  else
    static_library(program, program + '.c', dependencies: code)
  endif
endforeach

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
