check_dep = dependency('gstreamer-check-1.0', version: gst_version)
build_dir = meson.current_build_dir()

executable('tile-sweep', 'bench/tile-sweep.c', dependencies: xpu_private_dep)
executable('bench-submit', 'bench/submit.c', dependencies: xpu_dep)
executable('bench-streams', 'bench/streams.c', dependencies: [xpu_dep, gst_deps])

# The suite "versions" has the tests of metadata, caps and upstream's elements, which also run on other GStreamers.
by_version = ['elements', 'versions']
# A test of these suites runs only when one of its suites is named.
add_test_setup('quick', exclude_suites: ['slow', 'arm64', 'container', 'onnxruntime', 'openvino', 'qnn'],
  is_default: true)

# Only the tests need it, so a plain build does without Python's onnx.
models = custom_target(input: 'make_models.py', output: 'models', depend_files: 'support.py',
  command: [python, '-B', '@INPUT@', '@OUTPUT@'])

# Every test runs under the validation layer, whose messages arrive as criticals and so end the process.
any_device = environment({
  'VK_INSTANCE_LAYERS': 'VK_LAYER_KHRONOS_validation',
  'VK_KHRONOS_VALIDATION_VALIDATE_SYNC': '1',
  'VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC': '1',
  'G_DEBUG': 'fatal-criticals',
  'CK_DEFAULT_TIMEOUT': '600',
  'GST_PLUGIN_PATH': meson.project_build_root() / 'plugins',
  'GST_REGISTRY': build_dir / 'registry.bin',
  'GST_XPU_CACHE_DIR': build_dir / 'cache',
  'GST_XPU_DISABLE': 'onnxruntime', # so that device=auto tests our own kernels
  'MESA_SHADER_CACHE_DIR': build_dir / 'mesa-cache',
  'PYTHONDONTWRITEBYTECODE': '1',
  'XPU_TEST_MODELS': models.full_path(),
})
subdir('sanitizers')
any_device.prepend('PATH', meson.project_build_root() / 'tools')
lavapipe = any_device
lavapipe.set('VK_LOADER_DRIVERS_SELECT', '*lvp*')
unvalidated = lavapipe
unvalidated.set('VK_INSTANCE_LAYERS', '')
quick_jit = shared_module('quick-jit', 'quick-jit.c', 'poison.c',
  dependencies: [dependency('threads'), glib_dep[0].partial_dependency(compile_args: true)])
if sanitizers == 'none' # Their runtimes must be loaded first, and they find most kernels in the driver's cache.
  lavapipe.set('LD_PRELOAD', quick_jit.full_path())
  lavapipe.set('MALLOC_PERTURB_', '0') # See poison.c.
endif
fork_server = executable('fork-server', 'fork-server.c', objects: tool.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=main', dependencies: [xpu_private_dep, events_dep, json_dep, shaderc_dep, soup_dep])
lavapipe.set('XPU_TEST_FORK_SERVER', fork_server.full_path())
# Most tests run a small kernel once, and lavapipe would spend far longer optimising it. Those with a video or with
# large frames run for longer than that.
optimised = lavapipe
lavapipe.set('GALLIVM_PERF', 'nopt')
# For the programs of ours that open files or addresses.
eager_source = shared_module('eager-source', 'eager-source.c',
  dependencies: gst_deps[0].partial_dependency(compile_args: true))
eager = lavapipe
eager.prepend('LD_PRELOAD', eager_source.full_path())
common = {'timeout': 1200, 'depends': [plugin, mqtt_plugin, tool, models, quick_jit, eager_source, fork_server]}

graphs = static_library('graphs', 'check/graphs.c', 'check/block-graphs.c', 'check/quantised-graphs.c',
  dependencies: [xpu_private_dep, check_dep])
kernels = executable('kernels', 'check/kernels.c', link_with: graphs, dependencies: [xpu_private_dep, check_dep])
# A plain kernel's source is the same at every subgroup size. The narrowest hides the fewest races, and lavapipe
# compiles for it several times as fast, so it gets most of the cases.
foreach subgroup_size, rounds : {'4': '2', '8': '0.2', '16': '0.2'}
  env = lavapipe
  env.set('LP_NATIVE_VECTOR_WIDTH', (32 * subgroup_size.to_int()).to_string())
  env.set('MESA_SHADER_CACHE_DIR', build_dir / f'mesa-cache-@subgroup_size@') # whose keys leave the width out
  env.set('GST_XPU_CACHE_DIR', build_dir / 'kernels-cache') # Each process that adds to a cache lists it first.
  test(f'subgroups of @subgroup_size@', kernels, args: ['plain', rounds], env: env, priority: 1,
    suite: subgroup_size == '16' ? ['slow', 'kernels'] : 'kernels', kwargs: common)
  if subgroup_size == '8' # lavapipe's cooperative matrices work with no other
    test('cooperative matrices', kernels, args: 'matrix', env: env, suite: 'matrix', priority: 1, kwargs: common)
  endif
endforeach
test('matrix layout', executable('matrix-layout', 'check/matrix-layout.c', link_with: graphs,
  c_args: ['-DCASES="@0@/onnx-cases"'.format(meson.current_source_dir()), '-DMADE="@0@"'.format(models.full_path())],
  dependencies: [xpu_private_dep, check_dep, shaderc_dep]), env: lavapipe, suite: 'matrix', kwargs: common)
test('sound families', executable('families', 'check/families.c', dependencies: [xpu_private_dep, check_dep]),
  env: lavapipe, suite: 'matrix', kwargs: common)
test('kernels on a real GPU', kernels, args: 'gpu', env: any_device, suite: 'gpu', kwargs: common)

foreach name : ['base', 'batching', 'compiler', 'disk-cache', 'runtime', 'splitting', 'trimming']
  program = executable(name, f'check/@name@.c', link_with: graphs, dependencies: [xpu_private_dep, check_dep])
  test(name, program, env: lavapipe, suite: 'library', kwargs: common)
endforeach

env = lavapipe
env.set('GST_XPU_CACHE_DIR', build_dir / 'tuner-cache') # so that no other test meets its winners
crosscheck = static_library('crosscheck', '../gst-libs/gst/xpu/model/crosscheck.c',
  c_args: '-Dxpu_crosscheck=real_crosscheck', dependencies: xpu_private_dep)
test('tuner', executable('tuner', 'check/tuner.c', '../tools/gst-xpu/tuner.c', include_directories: tool_include,
  link_with: crosscheck, dependencies: [xpu_private_dep, check_dep]), env: env, suite: 'library', kwargs: common)
# It has its own copy of model/, whose kernels come from a stand-in for the driver.
test('fitting', executable('fitting', 'check/fitting.c', '../tools/gst-xpu/tuner.c', include_directories: tool_include,
  link_whole: model_lib, link_args: '-Wl,--wrap=xpu_kernel_new', dependencies: [xpu_private_dep, check_dep]),
  env: lavapipe, suite: 'library', kwargs: common)

test('quirks', executable('quirks', 'check/quirks.c', dependencies: [xpu_private_dep, vulkan_dep, check_dep]),
  env: lavapipe, suite: 'library', kwargs: common)

test('tracking', executable('tracking', 'check/tracking.c', dependencies: [tracking_dep, check_dep]),
  env: lavapipe, suite: 'library', kwargs: common)

test('pacing', executable('pacing', 'check/pacing.c', dependencies: [pacing_dep, check_dep]),
  env: lavapipe, suite: 'library', kwargs: common)

faults = declare_dependency(sources: 'check/faults.c', link_args: '-rdynamic',
  dependencies: vulkan_dep.partial_dependency(compile_args: true))
library_test = executable('library', 'check/library.c', 'check/library-channel.c', 'check/library-counters.c',
  'check/library-graphs.c', 'check/library-kernels.c', dependencies: [xpu_dep, gst_deps, check_dep, faults])
test('installed API', library_test, env: lavapipe, suite: 'library', kwargs: common)

elements = static_library('elements', 'check/elements.c', dependencies: [xpu_dep, xpu_private_dep, check_dep])
element_test_dep = declare_dependency(link_with: elements, dependencies: [xpu_dep, xpu_private_dep, check_dep])
test('streams', executable('streams', 'check/streams.c', dependencies: [element_test_dep, faults]),
  env: lavapipe, suite: by_version, kwargs: common)

test('weak devices', executable('weak-devices', 'check/weak-devices.c', dependencies: [element_test_dep, faults]),
  env: lavapipe, suite: 'library', kwargs: common)

traced = lavapipe
if sanitizers == 'none' # LeakSanitizer does its job, and would report the tracer's own leak
  traced.set('GST_TRACERS', 'leaks')
endif
foreach name : ['device-faults', 'life-cycle']
  program = executable(name, f'check/@name@.c', 'check/pipelines.c', dependencies: [element_test_dep, faults])
  test(name, program, env: traced, suite: 'elements', priority: 1, kwargs: common)
endforeach

benchmark('soak', executable('bench-soak', 'bench/soak.c', dependencies: xpu_dep),
  args: models.full_path() / 'one-box.onnx', env: unvalidated, verbose: true, kwargs: common)

# "pixels" reads what preprocessing wrote from tensor metadata.
element_tests = gst_deps[0].version().version_compare('>= 1.26') ? ['pixels'] : []
foreach name : element_tests + ['hiding', 'xpufilter', 'xpuinfer', 'xpujson', 'xpuruntime', 'xputrack']
  program = executable(name, f'check/@name@.c', dependencies: element_test_dep)
  test(name, program, env: lavapipe, suite: name in ['pixels', 'xpuruntime'] ? 'elements' : by_version, kwargs: common)
endforeach

test('xpuoverlay', executable('xpuoverlay', 'check/xpuoverlay.c',
  dependencies: [element_test_dep, overlay_dep]), env: lavapipe, suite: by_version, kwargs: common)

test('placement', executable('placement', 'check/placement.c', dependencies: [xpu_private_dep, check_dep]),
  env: lavapipe, suite: 'library', kwargs: common)

test('keypoints', executable('keypoints', 'check/keypoints.c', dependencies: [xpu_private_dep, check_dep]),
  env: lavapipe, suite: by_version, kwargs: common)

test('labels', executable('labels', 'check/labels.c', dependencies: [xpu_private_dep, check_dep],
  c_args: '-DFORMS="@0@/fuzz/inputs/labels"'.format(meson.current_source_dir())),
  env: lavapipe, suite: 'library', kwargs: common)

scripts = {
  'library': ['devices'],
  'elements': ['filter', 'log', 'monitoring', 'text_files'],
  'versions': ['decoders', 'heads', 'inputs', 'results', 'upstream'],
  'models': ['attributes', 'exporters', 'limits', 'model_files', 'precision', 'random_graphs', 'selection'],
  'tool': ['check', 'tool', 'tune'],
  'examples': ['manual'],
}
foreach suite, names : scripts
  foreach name : names
    test(name, python, args: files(f'test_@name@.py'), env: name == 'filter' ? optimised : lavapipe,
      suite: suite == 'versions' ? by_version : suite, kwargs: common)
  endforeach
endforeach
test('source', python, args: [files('test_source.py'), meson.project_build_root()], env: lavapipe, suite: 'library',
  kwargs: common)
as_gpu = shared_module('as-gpu', 'as-gpu.c', dependencies: vulkan_dep,
  link_args: '-Wl,--no-as-needed') # so that the real loader is next, also where only a plugin loads it
env = lavapipe
env.prepend('LD_PRELOAD', as_gpu.full_path())
env.set('GST_XPU_DISABLE', 'onnxruntime,cooperative-matrix') # whose tiles for a GPU take lavapipe minutes to compile
env.set('GST_XPU_TIMEOUT', '600')
# It has its own copy of model/, which takes its times from a stand-in.
test('background tuning', executable('background-tuning', 'check/background-tuning.c', link_whole: model_lib,
  c_args: '-DMODELS="@0@"'.format(models.full_path()), link_args: '-Wl,--wrap=xpu_measure_once',
  dependencies: [xpu_private_dep, check_dep]), env: env, suite: 'models', timeout: common['timeout'],
  depends: common['depends'] + as_gpu)
untuned = env
untuned.set('GST_XPU_DISABLE', 'onnxruntime,cooperative-matrix,tuning')
quantised = untuned
quantised.set('PYTHONPATH', meson.current_source_dir())
test('integer kernels', python, args: files('quantize/test_integer_kernels.py'), env: quantised, suite: 'models',
  timeout: common['timeout'], depends: common['depends'] + as_gpu)
test('as a GPU', python, args: files('test_as_gpu.py'), env: untuned, suite: 'models', priority: 1,
  timeout: common['timeout'], depends: common['depends'] + as_gpu)
env = lavapipe
env.set('LP_NATIVE_VECTOR_WIDTH', '256') # for its cooperative matrices
faulty_compiler = shared_module('faulty-compiler', 'faulty-compiler.c', dependencies: [glib_dep, shaderc_dep],
  link_args: '-Wl,--no-as-needed') # so that the real compiler is next, also where only a plugin loads it
env.prepend('LD_PRELOAD', faulty_compiler.full_path())
test('faulty families', python, args: files('test_families.py'), env: env, suite: 'matrix',
  timeout: common['timeout'], depends: common['depends'] + faulty_compiler)
test('operators', python, args: [files('test_operators.py'), '-k', 'our_cases'], env: lavapipe, suite: 'models',
  kwargs: common)
env = lavapipe
env.set('GST_XPU_CACHE_DIR', build_dir / 'onnx-cache') # a short one, for each of its processes to list
test('ONNX test data', python, args: [files('test_operators.py'), '-k', 'node_cases', '-k', 'converted'], env: env,
  suite: ['slow', 'onnx'], kwargs: common)
test('trained models', python, args: [files('test_trained.py'), 'ModelTest'], env: lavapipe, suite: ['slow', 'trained'],
  kwargs: common)
test('trained detector', python, args: [files('test_trained.py'), 'DetectorTest'], env: optimised,
  suite: ['slow', 'trained'], kwargs: common)
test('installed files', python, args: [files('test_library.py'), meson.project_build_root()], env: eager,
  suite: 'library', timeout: common['timeout'], depends: [plugin, tool, library_examples, eager_source])
env = eager
env.prepend('GI_TYPELIB_PATH', meson.project_build_root() / 'examples' / 'python')
env.set('PYTHONPATH', meson.project_source_root() / 'python', meson.current_source_dir())
with_typelib = {'suite': 'examples', 'timeout': common['timeout'],
  'depends': [plugin, quick_jit, eager_source, built_typelib]}
test('python', python, args: files('test_python.py'), env: env, kwargs: with_typelib)
test('demo pictures', python, args: files('test_demo.py'), env: env, kwargs: with_typelib)
test('python results', python, args: files('python/test_results.py'), env: env, kwargs: with_typelib)
with_cpu = env
with_cpu.set('GST_XPU_DISABLE', '')
test('python models', python, args: files('python/test_models.py'), env: with_cpu, kwargs: with_typelib)
test('public surface', python, args: [files('surface/test_surface.py'), meson.project_build_root()], env: env,
  suite: 'library', timeout: common['timeout'], depends: [plugin, tool, built_typelib])
test('subproject', python, args: files('test_subproject.py'), env: lavapipe, suite: ['slow', 'subproject'],
  timeout: common['timeout'])
test('packages', python, args: [files('test_packages.py'), meson.project_build_root()], suite: ['slow', 'packages'],
  env: {'PYTHONDONTWRITEBYTECODE': '1'}, timeout: common['timeout'], priority: -1) # They are built meanwhile.
foreach version : ['1.24', '1.28']
  test(f'elements on GStreamer @version@', find_program('other-gstreamer'), args: [version, build_dir],
    suite: ['slow', f'gstreamer-@version@'], timeout: common['timeout'])
endforeach
subdir('arm64')
subdir('cascades')
subdir('drivers')
subdir('engine')
subdir('footage')
subdir('formats')
subdir('effects')
subdir('gate')
subdir('heads')
subdir('inputs')
subdir('memory')
subdir('mqtt')
subdir('multi-camera')
subdir('events') # which takes the programs of multi-camera
subdir('container') # and so does this
subdir('npu')
subdir('quantize')
subdir('vm')
subdir('fuzz')
