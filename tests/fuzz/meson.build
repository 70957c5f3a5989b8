# Each fuzz_NAME.c is a libFuzzer program, which tests/harness/fuzz.py builds with -Dfuzz=true. Other builds
# only compile them, so that the project's warnings and clang-tidy cover them.
fuzz_targets = [
  'unwind',
  'debug_data',
  'demangle',
  'elf',
  'eventpipe',
  'input',
  'jitdump',
  'payload',
  'perf_map',
  'ready_to_run',
  'go_table',
]

foreach name : fuzz_targets
  program = 'fuzz_' + name
  code = name in ['input', 'payload'] ? convert_dep : daemon_dep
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
