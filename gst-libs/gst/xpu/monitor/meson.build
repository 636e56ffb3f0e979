monitor_lib = static_library('xpumonitor',
  files('entries.c', 'json.c', 'kernels.c', 'metrics.c', 'npu.c', 'report.c', 'server.c', 'suggestions.c', 'zones.c'),
  c_args: '-DXPU_HAS_SOUP=@0@'.format(soup_dep.found().to_int()),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, gst_deps, json_dep, soup_dep],
)
