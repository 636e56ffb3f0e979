# Zones, lines and their events.
test('zones files', executable('zones-files', 'zones-files.c', dependencies: [xpu_private_dep, events_dep, check_dep]),
  env: lavapipe, suite: 'library', kwargs: common)
test('xpuevents', executable('xpuevents', 'xpuevents.c', include_directories: '../check',
  c_args: '-DHAS_SNAPSHOTS=@0@'.format(jpeg_dep.found().to_int()), dependencies: [element_test_dep, json_dep]),
  env: lavapipe, suite: by_version, kwargs: common)

env = eager
env.set('PYTHONPATH', meson.current_source_dir() / '..')
foreach name, suite : {'geometry': 'elements', 'snapshots': 'elements', 'clips': ['slow', 'events']}
  if name != 'snapshots' or jpeg_dep.found()
    test(f'event @name@', python, args: files(f'test_@name@.py'), env: env, suite: suite, kwargs: common)
  endif
endforeach
env.prepend('PATH', build_dir / 'multi-camera') # for its rtsp-server
test('event page', python, args: files('test_page.py'), env: env, suite: ['slow', 'events'],
  timeout: common['timeout'], depends: [plugin, tool, quick_jit, eager_source, programs])

benchmark('events', executable('bench-events', '../bench/events.c', dependencies: xpu_private_dep),
  env: unvalidated, verbose: true, kwargs: common)
