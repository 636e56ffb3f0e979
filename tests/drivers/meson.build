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
