# What a model's outputs are read as.
env = lavapipe
env.set('PYTHONPATH', meson.current_source_dir() / '..')
foreach name : ['evidence', 'decoder_file']
  test(name, python, args: files(f'test_@name@.py'), env: env, suite: 'elements', kwargs: common)
endforeach
test('oriented', python, args: files('test_oriented.py'), env: env, suite: by_version, kwargs: common)
