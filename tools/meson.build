subdir('gst-xpu/quantize')
subdir('gst-xpu/zones')
tool = executable('gst-xpu-1.0',
  files('gst-xpu/main.c', 'gst-xpu/tool.c', 'gst-xpu/bench.c', 'gst-xpu/doctor.c', 'gst-xpu/run.c', 'gst-xpu/top.c'),
  files('gst-xpu/doctor-npu.c', 'gst-xpu/doctor-report.c', 'gst-xpu/sizing.c', 'gst-xpu/tune.c'),
  files('gst-xpu/check.c', 'gst-xpu/check-modelinfo.c', 'gst-xpu/check-picture.c', 'gst-xpu/check-report.c'),
  files('gst-xpu/compare.c', 'gst-xpu/selftest.c', 'gst-xpu/tuner.c'),
  files('gst-xpu/compile.c', 'gst-xpu/doctor-engine.c', 'gst-xpu/selftest-provider.c'),
  quantize_sources, onnx_proto[1],
  dependencies: [xpu_private_dep, json_dep, protobuf_dep, zones_command_dep],
  install: true,
)
install_man('gst-xpu/gst-xpu-1.0.1')
install_data('gst-xpu/completion.bash', rename: 'gst-xpu-1.0',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions')

# For the tests of the tuner.
tool_include = include_directories('gst-xpu')
