api_lib = static_library('xpuapi',
  files('buffer.c', 'channel.c', 'completion.c', 'graph.c', 'kernel.c', 'keypoints.c', 'model.c', 'program.c',
    'reader.c', 'results.c', 'runtime.c', 'tensor.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, gst_deps],
)
