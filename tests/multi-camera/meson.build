# Without the server's library, the tests that need a camera are skipped.
rtsp_server_dep = dependency('gstreamer-rtsp-server-1.0', required: false)
programs = [multi_camera]
if rtsp_server_dep.found()
  programs += executable('rtsp-server', 'rtsp-server.c', dependencies: rtsp_server_dep)
endif
env = eager
env.prepend('PATH', meson.current_build_dir(), meson.project_build_root() / 'examples' / 'multi-camera')
test('multi-camera', python, args: files('../test_multi_camera.py'), env: env, suite: 'examples',
  timeout: common['timeout'], depends: [plugin, mqtt_plugin, eager_source, programs])

env.set('PYTHONPATH', meson.project_source_root() / 'tests')
test('kubernetes', python, args: files('../kubernetes/test_fleet.py'), env: env, suite: ['slow', 'kubernetes'],
  timeout: common['timeout'], depends: [plugin, mqtt_plugin, eager_source, programs])
