infer_glsl = custom_target(command: embed, output: 'infer-glsl.h', input: files(
  'kernels/preprocess.glsl',
  'kernels/repack.glsl',
))

infer_lib = static_library('xpuinfer',
  files('batch-sizes.c', 'batch.c', 'batcher.c', 'cascade.c', 'inference.c', 'preprocess.c', 'repack.c', 'uploads.c'),
  files('crops.c', 'outline.c', 'reading-order.c', 'rois.c', 'tiling-merge.c', 'tiling.c'),
  infer_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, gst_deps],
)
