relay_sources = files('link.c', 'main.c')
relay_client_dep = declare_dependency(
  link_with: static_library('relay-client', 'client.c', dependencies: [opener_dep, threads]),
  dependencies: [opener_dep, threads],
)
