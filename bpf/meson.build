clang = find_program('clang')
bpftool = find_program('bpftool', '/usr/sbin/bpftool')

bpf_arch = {'x86_64': 'x86', 'aarch64': 'arm64'}[host_machine.cpu_family()]
bpf_flags = ['-target', 'bpf', '-O2', '-g', '-std=gnu11', '-Wall', '-D__TARGET_ARCH_' + bpf_arch]
bpf_flags += ['-idirafter', libbpf.get_variable('includedir')]
if get_option('werror')
  bpf_flags += '-Werror'
endif

# Debian keeps <asm/types.h> in a folder that clang does not search for the BPF target.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
if multiarch != ''
  bpf_flags += ['-idirafter', '/usr/include' / multiarch]
endif

bpf_skeletons = []
foreach name : ['event_frames', 'gate', 'growth', 'heap', 'oom', 'sampler', 'waits']
  unlinked = custom_target(
    input: name + '.bpf.c',
    output: name + '.unlinked.o',
    depfile: name + '.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  # Linking drops the DWARF, which would otherwise be embedded in the daemon.
  object = custom_target(
    input: unlinked,
    output: name + '.bpf.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  bpf_skeletons += custom_target(
    input: object,
    output: name + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'],
    capture: true,
  )
endforeach
