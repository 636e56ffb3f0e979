base_lib = static_library('xpubase',
  files('cache.c', 'error.c', 'file.c', 'glsl.c', 'hazard.c', 'headroom.c', 'parallel.c', 'signature.c', 'tally.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [glib_dep],
)
base_dep = declare_dependency(link_with: base_lib, include_directories: xpu_include,
  dependencies: [glib_dep])
