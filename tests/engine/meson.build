# ONNX Runtime as the engine: device=cpu, device=npu and providers.
ort_dep = dependency('libonnxruntime', required: false)
if not ort_dep.found()
  test('engine', python, args: ['-c', 'print("skipped: ONNX Runtime is missing"); exit(77)'], suite: 'engine')
  subdir_done()
endif
executable('bench-cpu-network', '../bench/cpu-network.c', dependencies: [xpu_private_dep, ort_dep])
ort_headers = ort_dep.partial_dependency(compile_args: true, includes: true)

# It only has to compile.
static_library('ort-calls', 'calls.c', include_directories: xpu_include, dependencies: ort_headers)
fake_runtime = shared_module('fake-runtime', 'fake-runtime.c', dependencies: [ort_dep, glib_dep, dependency('dl')],
  link_args: '-Wl,--no-as-needed')
fake_sysfs = shared_module('fake-sysfs', 'fake-sysfs.c', dependencies: dependency('dl'),
  c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS'])

env = lavapipe
env.set('GST_XPU_DISABLE', '')
env.set('PYTHONPATH', meson.current_source_dir() / '..')
env.set('XPU_TEST_FAKE_RUNTIME', fake_runtime.full_path())
env.set('XPU_TEST_FAKE_SYSFS', fake_sysfs.full_path())
with_engine = {'env': env, 'timeout': common['timeout'], 'depends': common['depends'] + [fake_runtime, fake_sysfs]}

test('engine library', executable('engine-library', 'library.c', dependencies: [xpu_dep, gst_deps, check_dep]),
  suite: 'engine', kwargs: with_engine)
test('engine on the CPU', python, args: files('test_cpu.py'), suite: 'engine', kwargs: with_engine)
test('engine with providers', python, args: files('test_providers.py'), suite: ['slow', 'providers'],
  kwargs: with_engine)

# Other people's builds, which run only when they are named.
foreach suite, case : {'onnxruntime': 'CondaTest', 'openvino': 'OpenVinoTest', 'qnn': 'QnnTest'}
  test(suite, python, args: [files('test_vendors.py'), case], suite: suite, kwargs: with_engine + {'timeout': 3600})
endforeach
