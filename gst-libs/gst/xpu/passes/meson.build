passes_lib = static_library('xpupasses',
  files('affine.c', 'allocate.c', 'batch.c', 'bytes.c', 'chains.c', 'fuse.c', 'groups.c', 'kernel-size.c', 'layout.c',
    'passes.c', 'precision.c', 'quantised.c', 'ranges.c', 'reach.c', 'regions.c', 'schedule.c', 'shortcuts.c',
    'siblings.c', 'simplify.c', 'split.c', 'transposes.c', 'trim.c', 'widen.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [ir_dep],
)
passes_dep = declare_dependency(link_with: passes_lib, include_directories: xpu_include,
  dependencies: [ir_dep])
