test('motion gate', executable('gate', 'gate.c', include_directories: '../check', dependencies: [element_test_dep, gate_dep]),
  env: lavapipe, suite: by_version, kwargs: common)
env = optimised
env.set('PYTHONPATH', meson.project_source_root() / 'tests')
test('motion gate on a video', python, args: files('test_video.py'), env: env, suite: ['slow', 'trained'], kwargs: common)
