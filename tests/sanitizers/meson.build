sanitizers = get_option('b_sanitize')
planted = executable('planted', 'planted.c', dependencies: glib_dep)
glib_threads = static_library('glib-threads', 'glib-threads.c', 'first-failure.c', dependencies: check_dep)

if sanitizers == 'none'
  threaded = ['installed API', 'life-cycle', 'streams', 'xpuinfer', 'xpujson', 'xpuruntime']
  others = ['attributes', 'base', 'batching', 'compiler', 'device-faults', 'keypoints', 'labels', 'motion gate',
    'operators', 'pixels', 'placement', 'runtime', 'selection', 'tracking', 'xpuevents', 'xpufilter', 'xpuoverlay',
    'xputrack']
  foreach name, tests : {'address,undefined': threaded + others, 'thread': threaded}
    test(f'under @name@', files('run'), args: [name, meson.current_build_dir() / name.split(',')[0], 'planted', tests],
      suite: ['slow', 'sanitizers'], is_parallel: false, timeout: 1800)
  endforeach
  subdir_done()
endif

# The plugin scanner cannot load a sanitised plugin.
any_device.set('GST_REGISTRY_FORK', 'no')
any_device.set('VK_INSTANCE_LAYERS', '') # The main build has run the same tests under it.
any_device.set('XPU_TEST_SANITIZED', '1') # which has the longest loops make fewer turns
any_device.set('UBSAN_OPTIONS', 'halt_on_error=1:print_stacktrace=1')
any_device.set('LSAN_OPTIONS', 'suppressions=' + meson.current_source_dir() / 'leaks.txt', 'print_suppressions=0')
any_device.set('TSAN_OPTIONS', 'ignore_noninstrumented_modules=1')
if sanitizers == 'thread'
  any_device.set('CK_FORK', 'no') # Threads cannot start after a fork.
  check_dep = declare_dependency(link_whole: glib_threads, link_args: '-rdynamic', dependencies: check_dep)
endif
test('planted', planted, env: any_device, should_fail: true)
