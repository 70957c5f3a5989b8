executable('list_symbols', 'list_symbols.c', dependencies: daemon_dep)
executable('list_lines', 'list_lines.c', dependencies: common_dep)
executable('compare_with_libdw', 'compare_with_libdw.c', dependencies: [daemon_dep, dependency('libdw')])
executable('pdb_lines', 'pdb_lines.c', dependencies: daemon_dep)
executable('read_cuts', 'read_cuts.c', dependencies: convert_dep)
executable('capture_samples', 'replay/capture-samples.c', dependencies: daemon_dep)
executable('busy_minute', 'busy_minute.c', dependencies: [daemon_dep, cc.find_library('m')])

# The linker takes these in place of the daemon's perf back end and its list of CPUs.
replay_sources = files('replay/many-cpus.c', 'replay/originals.c', 'replay/replay-sampler.c')

# And these in place of that back end, the clocks and the kernel's side of waits.
scripted_sources = files(
  'replay/injected-clock.c',
  'replay/script.c',
  'replay/scripted-sampler.c',
  'replay/scripted-waits.c',
)

# These add a runtime and a value type.
toy_sources = files('toy/runtime.c', 'toy/value-type.c')
executable('python_lines', 'python_lines.c', dependencies: daemon_dep)
