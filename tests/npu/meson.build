# The real XRT on a simulated driver. Without XRT, its tools or the driver's header, the suite is skipped.
can_simulate = (has_npu and cc.has_header('drm/amdxdna_accel.h') and
  find_program('xclbinutil', required: false).found() and find_program('aiebu-asm', required: false).found())
if not can_simulate
  test('npu', python, args: ['-c', 'print("skipped: XRT or its tools are missing"); exit(77)'], suite: 'npu')
  subdir_done()
endif

# It stands in for both open() and open64(), so neither may be renamed or inlined.
xdnasim = shared_library('xdnasim', 'sim/calls.c', 'sim/driver.c', 'sim/firmware.c',
  c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS'],
  dependencies: [dependency('threads'), dependency('dl')])
npu_fixtures = custom_target(input: 'make_fixtures.py', output: 'fixtures',
  command: [python, '-B', '@INPUT@', '@OUTPUT@'])

simulated = lavapipe
simulated.set('XPU_TEST_NPU', npu_fixtures.full_path())
simulated.set('XDNASIM_ROOT', npu_fixtures.full_path() / 'strix')
simulated.set('XDNASIM_STRICT', '1')
simulated.set('PYTHONPATH', meson.project_source_root() / 'tests')
simulated.prepend('PATH', meson.project_build_root() / 'examples' / 'npu')
on_simulator = {'suite': 'npu', 'timeout': common['timeout'], 'env': simulated,
  'depends': [plugin, tool, models, xrt_module, xdnasim, npu_fixtures, npu_matmul]}

foreach name, library : {'programs': xpu_private_dep, 'graphs': xpu_dep}
  program = executable(f'npu-@name@', f'@name@.c', link_with: xdnasim,
    dependencies: [library, gst_deps, check_dep, dependency('gio-2.0')])
  test(f'npu @name@', program, kwargs: on_simulator)
endforeach
test('npu pipelines', python, args: files('test_pipelines.py'), kwargs: on_simulator)
test('npu with real dma-bufs', python, args: files('test_guest.py'), priority: 2,
  kwargs: on_simulator + {'suite': 'vm'})

# With one thread, lavapipe leaves a core for the rest, as a GPU would.
unvalidated = environment({'XDNASIM_ROOT': npu_fixtures.full_path() / 'strix', 'LP_NUM_THREADS': '1'})
benchmark('npu overlap', executable('npu-overlap', '../bench/npu-overlap.c', link_with: xdnasim, dependencies: xpu_dep),
  args: npu_fixtures, env: unvalidated, depends: xrt_module, timeout: 300, verbose: true)
