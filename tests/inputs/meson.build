# What a model's input is given, and the files that people type.
env = lavapipe
env.set('PYTHONPATH', meson.current_source_dir() / '..')
foreach name : ['loops', 'normalisation', 'picture_ranges', 'sizes', 'typed_files']
  test(name, python, args: files(f'test_@name@.py'), env: env, suite: 'elements', kwargs: common)
endforeach
