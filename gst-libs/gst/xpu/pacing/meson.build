pacing_lib = static_library('xpupacing',
  files('latency.c', 'pacer.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  dependencies: [glib_dep],
)
pacing_dep = declare_dependency(link_with: pacing_lib, include_directories: xpu_include, dependencies: [glib_dep])
