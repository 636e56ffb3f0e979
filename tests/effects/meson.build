# xpufilter's effects over several frames.
env = lavapipe
env.set('PYTHONPATH', meson.current_source_dir() / '..')
test('effects', python, args: files('test_effects.py'), env: env, suite: ['slow', 'effects'], kwargs: common)
