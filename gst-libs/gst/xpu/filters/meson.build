filters_glsl = custom_target(command: embed, output: 'filters-glsl.h', input: files(
  'kernels/blur.glsl',
  'kernels/composite.glsl',
  'kernels/depth-range.glsl',
  'kernels/depth.glsl',
  'kernels/matte-colours.glsl',
  'kernels/matte-keep.glsl',
  'kernels/matte-snap.glsl',
  'kernels/matte-steady.glsl',
  'kernels/picture.glsl',
  'kernels/shrink.glsl',
))

filters_lib = static_library('xpufilters',
  files('depth.c', 'filter-builder.c', 'filter.c', 'graphfile.c', 'matte.c', 'picture-output.c', 'picture-range.c',
    'picture.c', 'prefilter.c', 'statements.c', 'still.c'),
  filters_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, gst_deps],
)
