codegen_glsl = custom_target(command: embed, output: 'codegen-glsl.h', input: files(
  'kernels/common.glsl',
  'kernels/direct.glsl',
  'kernels/fragments.glsl',
  'kernels/gather.glsl',
  'kernels/map.glsl',
  'kernels/merge.glsl',
  'kernels/patch.glsl',
  'kernels/quads.glsl',
  'kernels/row.glsl',
  'kernels/scatter.glsl',
  'kernels/shared.glsl',
  'kernels/stream.glsl',
  'kernels/suppress.glsl',
  'kernels/weights.glsl',
  'kernels/window.glsl',
))

codegen_lib = static_library('xpucodegen',
  files('code.c', 'codegen.c', 'cost.c', 'expression.c', 'index.c', 'map.c', 'packing.c', 'product.c', 'row.c',
    'search.c', 'tiles.c', 'window.c', 'writer.c'),
  codegen_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [ir_dep],
)
codegen_dep = declare_dependency(link_with: codegen_lib, include_directories: xpu_include,
  dependencies: [ir_dep])
