# Frames in the memory of CUDA, of GStreamer's Vulkan device, and of strict consumers.
test('plain readers', executable('plain-readers', 'plain-readers.c', dependencies: element_test_dep), env: lavapipe,
  suite: by_version, kwargs: common)

env = any_device
env.set('PYTHONPATH', meson.project_source_root() / 'tests', meson.project_source_root() / 'tests' / 'drivers')
consumers = executable('consumers', 'consumers.c', link_args: '-rdynamic',
  dependencies: [xpu_private_dep, check_dep, drm_dep, vulkan_dep])
test('consumers of dma-bufs', python, args: [files('test_consumers.py'), consumers], env: env,
  suite: ['slow', 'drivers'], timeout: common['timeout'])

if gst_deps[0].version().version_compare('< 1.26') # They compare tensors.
  subdir_done()
endif

env = lavapipe
env.set('PYTHONPATH', meson.project_source_root() / 'tests')
test('Vulkan images', python, args: files('test_vulkan_images.py'), env: env, suite: 'elements', kwargs: common)

gst_cuda = cc.find_library('gstcuda-1.0', required: false)
if gst_cuda.found()
  cuda_driver = shared_library('cuda', 'cuda-driver.c', soversion: 1, dependencies: [glib_dep, vulkan_dep])
  test('hardware decoders', executable('decoders', 'decoders.c', 'two-gpus.c', link_with: cuda_driver,
    link_args: '-rdynamic', dependencies: [element_test_dep, gst_cuda, vulkan_dep, dependency('gio-2.0')]),
    env: lavapipe, suite: 'elements', kwargs: common)
endif
