# Second models on objects: crops, embeddings, text, depth and tiles.
env = lavapipe
env.set('PYTHONPATH', meson.current_source_dir() / '..')
test('cascades', python, args: files('test_cascades.py'), env: env, suite: by_version, kwargs: common)
foreach name : ['crops', 'text']
  test(name, python, args: files(f'test_@name@.py'), env: env, suite: ['slow', 'cascades'], kwargs: common)
endforeach
env = untuned
env.set('PYTHONPATH', meson.current_source_dir() / '..')
test('batches of tiles and crops', python, args: files('test_batches.py'), env: env, suite: ['slow', 'cascades'],
  timeout: common['timeout'], depends: common['depends'] + as_gpu)

foreach name : ['alphabets', 'blobs', 'entries', 'tiling']
  program = executable(name, f'@name@.c', dependencies: [xpu_private_dep, check_dep])
  test(name, program, env: lavapipe, suite: name == 'entries' ? by_version : 'library', kwargs: common)
endforeach
