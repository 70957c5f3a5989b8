# The tests compile these themselves, with the compiler and flags that each test is about. They are
# built here so that the project's warnings and clang-tidy cover them.
foreach workload : ['brief', 'call_tree', 'churn', 'family', 'jit_forker', 'jit_writer', 'kernel_workers', 'phases', 'remapper', 'shares', 'stuck_handler', 'syscalls', 'waiter']
  executable(workload, workload + '.c', dependencies: dependency('threads'))
endforeach
executable('stack_shapes', 'stack_shapes.c', dependencies: dependency('threads'))
static_library('snapshots', 'snapshots.c')
foreach workload : ['bpf_spinner', 'clock_reads', 'last_thread', 'moved_library', 'mover', 'plugin', 'plugin_host', 'python_extension', 'short_threads', 'successors']
  static_library(workload, workload + '.c')
endforeach
static_library('hidden_chain', 'hidden_chain.c', c_args: '-fomit-frame-pointer')
executable('emitter', 'emitter.c', dependencies: dependency('threads'))
executable('swarm', 'swarm.c')
executable('tenant', 'tenant.c')
executable('leaker', 'leaker.c', dependencies: dependency('threads'))
executable('hungry', 'hungry.c', dependencies: dependency('threads'))
executable('lock_holder', 'lock_holder.c', dependencies: dependency('threads'))
executable('request-events', meson.project_source_root() / 'examples/request-events.c')
executable('toy_machine', 'toy_machine.c')
executable('toucher', 'toucher.c', dependencies: dependency('threads'))
executable('allocator_user', 'allocator_user.c', dependencies: dependency('threads'))
