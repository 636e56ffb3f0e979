drivers_compile = executable('drivers-compile', 'compile.c', link_args: '-rdynamic',
  dependencies: [xpu_private_dep, json_dep, vulkan_dep])
layers = custom_target(input: 'make_layers.py', output: 'layers', depend_files: '../support.py',
  command: [python, '-B', '@INPUT@', '@OUTPUT@'])

env = any_device
env.set('XPU_TEST_LAYERS', layers.full_path())
env.set('PYTHONPATH', meson.project_source_root() / 'tests')
env.prepend('PATH', meson.current_build_dir())
on_shims = {'suite': ['slow', 'drivers'], 'env': env, 'timeout': common['timeout'],
  'depends': [tool, models, drivers_compile, layers]}
foreach device : ['rdna2', 'rdna3', 'rdna4', 'tiger-lake', 'dg2', 'lunar-lake', 'nvk', 'adreno-750', 'tiger-lake-25.0',
                  'lunar-lake-25.0']
  test(f'compiled for @device@', python, args: [files('test_device.py'), device], kwargs: on_shims)
endforeach
test('tool on real drivers', python, args: files('test_tool.py'), kwargs: on_shims)

emulation = meson.current_source_dir() / 'matrices.glsl'
impersonate = shared_module('impersonate', 'impersonate.c', c_args: f'-DEMULATION_PATH="@emulation@"',
  dependencies: [glib_dep, vulkan_dep.partial_dependency(compile_args: true),
    shaderc_dep.partial_dependency(compile_args: true)])
foreach device : ['rdna3', 'lunar-lake']
  env = lavapipe
  env.prepend('LD_PRELOAD', impersonate.full_path())
  env.set('XPU_TEST_IMPERSONATE', device)
  env.set('LP_NATIVE_VECTOR_WIDTH', '256') # lavapipe offers matrices at no other
  env.set('GST_REGISTRY_DISABLE', 'yes') # The plugin scanner would be preloaded too.
  env.set('GST_XPU_TIMEOUT', '600')
  env.set('GST_XPU_CACHE_DIR', '/dev/null') # The SPIR-V is not that of the source that it would be filed under.
  test(f'executed as @device@', kernels, args: ['portable', '0.1'], env: env, suite: ['slow', 'drivers'],
    timeout: common['timeout'], depends: [impersonate, quick_jit])
endforeach
