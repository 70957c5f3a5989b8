fs = import('fs')

descriptions = configuration_data()
foreach key, name : {'RECORDER': 'io.nettraced.Recorder', 'SERVICE': 'org.varlink.service'}
  text = fs.read('control' / name + '.varlink')
  descriptions.set(key, text.replace('"', '\\"').replace('\n', '\\n'))
endforeach

daemon_main = files('main.c')
daemon_sources = files(
  'config-file.c',
  'config.c',
  'control/connection.c',
  'control/converter.c',
  'control/export-queue.c',
  'control/export.c',
  'control/followers.c',
  'control/listener.c',
  'control/methods.c',
  'control/peer.c',
  'control/pin-methods.c',
  'control/recording-methods.c',
  'control/server.c',
  'control/state.c',
  'daemon.c',
  'doctor.c',
  'errands.c',
  'event-type.c',
  'flood-gate.c',
  'governor.c',
  'journal.c',
  'memory-budget.c',
  'opener/client.c',
  'opener/setup.c',
  'pipeline.c',
  'plan.c',
  'record.c',
  'recorder.c',
  'recording.c',
  'saved-settings.c',
  'scope-change.c',
  'scope.c',
  'settings.c',
  'sieve.c',
  'store/chunk-encoder.c',
  'store/chunk-files.c',
  'store/chunk-names.c',
  'store/chunk-summary.c',
  'store/chunker.c',
  'store/compressor.c',
  'store/described-frames.c',
  'store/disk.c',
  'store/holds.c',
  'store/pinboard.c',
  'store/pins.c',
  'store/recovery.c',
  'store/retention.c',
  'store/saved-file.c',
  'store/store-order.c',
  'store/store-reading.c',
  'store/store-trimming.c',
  'store/store-writing.c',
  'store/store.c',
  'store/tick-beats.c',
  'triggers/gauge.c',
  'triggers/rule.c',
  'triggers/triggers.c',
  'waits/open-waits.c',
  'waits/stack-reader.c',
  'waits/wait-records.c',
  'waits/waits.c',
  'trimmer.c',
  'watched-thread.c',
  'workers.c',
)
daemon_sources += configure_file(
  input: 'control/interfaces.c.in',
  output: 'interfaces.c',
  configuration: descriptions,
)
daemon_libraries = [common_dep, libbpf, libsystemd, opener_dep, relay_client_dep, threads]

subdir('capture')
subdir('process')
subdir('runtimes')
subdir('symbols')
subdir('unwind')
subdir('user-events')

daemon_dep = declare_dependency(
  link_with: static_library('daemon', daemon_sources, bpf_skeletons, dependencies: daemon_libraries),
  dependencies: daemon_libraries,
)
