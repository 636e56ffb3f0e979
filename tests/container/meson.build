# It runs only when it is named, and ./dev then builds the image. Its network has only loopback, as a pod has its own.
env = environment({'PYTHONDONTWRITEBYTECODE': '1', 'PYTHONPATH': meson.project_source_root() / 'tests'})
env.prepend('PATH', build_dir / 'multi-camera')
test('container', find_program('env'), suite: 'container', env: env, timeout: common['timeout'], depends: programs,
  args: ['bwrap', '--dev-bind', '/', '/', '--unshare-net', '--die-with-parent', python.full_path(),
    files('test_container.py')])
