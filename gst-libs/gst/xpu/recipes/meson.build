recipes_glsl = custom_target(command: embed, output: 'recipes-glsl.h', input: files(
  'kernels/buffer.glsl',
  'kernels/convert.glsl',
  'kernels/counts.glsl',
))

recipes_lib = static_library('xpurecipes',
  files('appearance.c', 'call.c', 'contract.c', 'npu-recipe.c', 'npu-step.c', 'parameters.c', 'program.c',
    'recipe.c', 'shader.c', 'source.c', 'steps.c', 'write.c'),
  recipes_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, gst_deps],
)
