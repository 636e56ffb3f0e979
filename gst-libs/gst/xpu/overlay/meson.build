overlay_glsl = custom_target(command: embed, output: 'overlay-glsl.h', input: files(
  'kernels/cells.glsl',
  'kernels/figures.glsl',
  'kernels/paint.glsl',
))

# It goes into the plugin, so the library does not depend on Pango.
pango_dep = dependency('pangocairo', version: '>= 1.44', required: get_option('text'))
overlay_lib = static_library('xpuoverlay',
  files('annotate.c', 'captions.c', 'colours.c', 'hider.c', 'masks.c', 'painter.c', 'scene.c', 'skeleton.c',
    'tiles.c', 'zones.c'),
  pango_dep.found() ? files('text.c') : files('text-none.c'),
  overlay_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  dependencies: [base_dep, gst_deps, pango_dep],
)
overlay_dep = declare_dependency(link_with: [overlay_lib, events_lib, tracking_lib],
  compile_args: '-DXPU_HAS_TEXT=@0@'.format(pango_dep.found().to_int()))
