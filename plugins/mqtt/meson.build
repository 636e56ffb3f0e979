mqtt_plugin = []
if not mosquitto_dep.found()
  subdir_done()
endif

mqtt_lib = static_library('xpumqtt', files('broker.c', 'connection.c', 'discovery.c', 'outbox.c', 'publisher.c'),
  gnu_symbol_visibility: 'hidden',
  dependencies: [xpu_private_dep, json_dep, mosquitto_dep],
)
mqtt_dep = declare_dependency(link_with: mqtt_lib, include_directories: '.', dependencies: [xpu_private_dep, json_dep])

mqtt_plugin = shared_library('gstxpumqtt', files('gstxpumqttsink.c', '../xpu/gstxpuproperties.c'),
  include_directories: '../xpu',
  gnu_symbol_visibility: 'hidden',
  dependencies: mqtt_dep,
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
)
meson.add_devenv({'GST_PLUGIN_PATH': meson.current_build_dir()}, method: 'prepend')
