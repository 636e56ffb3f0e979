# GStreamer is here only for its debug log and its decoding of text.
base_deps = [glib_dep, gst_deps[0], tag_dep]
base_lib = static_library('xpubase',
  files('affine.c', 'cache.c', 'error.c', 'file.c', 'glsl.c', 'hazard.c', 'headroom.c', 'log.c', 'orientation.c',
    'parallel.c', 'signature.c', 'tally.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: base_deps,
)
base_dep = declare_dependency(link_with: base_lib, include_directories: xpu_include,
  dependencies: base_deps)
