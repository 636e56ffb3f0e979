# It runs only when it is named, and ./dev then builds what it tests.
test('arm64', python, args: files('test_arm64.py'), suite: 'arm64', timeout: common['timeout'],
  env: {'PYTHONDONTWRITEBYTECODE': '1', 'PYTHONPATH': meson.project_source_root() / 'tests'})
