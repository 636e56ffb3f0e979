if mosquitto_dep.found()
  env = lavapipe
  env.set('PYTHONPATH', meson.project_source_root() / 'tests')
  test('mqtt', python, args: files('test_sink.py'), env: env, suite: 'elements', timeout: common['timeout'],
    depends: [plugin, mqtt_plugin])
endif
