# Frames that are turned, cropped or shrunk.
env = lavapipe
env.set('PYTHONPATH', meson.current_source_dir() / '..')
foreach name : ['antialias', 'orientation']
  test(name, python, args: files(f'test_@name@.py'), env: env, suite: 'elements', kwargs: common)
endforeach

foreach name : ['crops', 'tags']
  test(name, executable(name, f'@name@.c', include_directories: '../check', dependencies: element_test_dep),
    env: lavapipe, suite: by_version, kwargs: common)
endforeach
