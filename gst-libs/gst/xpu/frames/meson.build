frames_glsl = custom_target(command: embed, output: 'frames-glsl.h', input: files(
  'kernels/read.glsl',
  'kernels/samples.glsl',
  'kernels/store.glsl',
  'kernels/write.glsl',
))

# Its library is loaded at run time, and its .pc file would ask for those of the window systems.
has_gst_vulkan = cc.has_header('gst/vulkan/gstvkoperation.h', dependencies: gst_deps)

frames_lib = static_library('xpuframes',
  files('access.c', 'allocation.c', 'assembly.c', 'decode.c', 'frame-pool.c', 'frame.c', 'imports.c',
    'memory-device.c', 'memory-dma-buf.c', 'memory-shared.c', 'memory-system.c', 'memory-types.c', 'negotiation.c',
    'pixels.c', 'video.c'),
  files('cuda.c', 'memory-cuda.c', 'memory-vulkan-image.c', 'peers.c',
    has_gst_vulkan ? 'gst-vulkan.c' : 'gst-vulkan-none.c'),
  frames_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, gst_deps, drm_dep, vulkan_dep, dependency('dl')],
)
