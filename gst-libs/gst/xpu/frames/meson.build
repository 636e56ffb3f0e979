frames_glsl = custom_target(command: embed, output: 'frames-glsl.h', input: files(
  'kernels/antialias.glsl',
  'kernels/fields.glsl',
  'kernels/orientation.glsl',
  'kernels/read.glsl',
  'kernels/rows.glsl',
  'kernels/store.glsl',
  'kernels/upright.glsl',
  'kernels/write.glsl',
))
samples_glsl = custom_target(command: embed, output: 'samples-glsl.h',
  input: files('kernels/samples.glsl', 'kernels/unpack.glsl'))
light_glsl = custom_target(command: embed, output: 'light-glsl.h', input: files('kernels/light.glsl'))

# Its library is loaded at run time, and its .pc file would ask for those of the window systems.
has_gst_vulkan = cc.has_header('gst/vulkan/gstvkoperation.h', dependencies: gst_deps)

frames_lib = static_library('xpuframes',
  files('access.c', 'allocation.c', 'antialias.c', 'assembly.c', 'cuda.c', 'decode.c', 'formats.c', 'frame-pool.c',
    'frame.c', 'imports.c', 'light.c', 'memory-cuda.c', 'memory-device.c', 'memory-dma-buf.c', 'memory-shared.c',
    'memory-system.c', 'memory-types.c', 'memory-vulkan-image.c', 'negotiation.c', 'peers.c', 'pixels.c', 'planes.c',
    'samples.c', 'tags.c', 'upright.c', 'video.c', has_gst_vulkan ? 'gst-vulkan.c' : 'gst-vulkan-none.c'),
  frames_glsl,
  light_glsl,
  samples_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, gst_deps, drm_dep, vulkan_dep, dependency('dl')],
)
