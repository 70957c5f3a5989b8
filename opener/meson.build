opener_main = files('main.c')
opener_libraries = [common_dep, libsystemd]
opener_dep = declare_dependency(
  link_with: static_library(
    'opener',
    files('capabilities.c', 'datagram.c', 'probe.c', 'request.c', 'serve.c'),
    dependencies: opener_libraries,
  ),
  dependencies: opener_libraries,
)
