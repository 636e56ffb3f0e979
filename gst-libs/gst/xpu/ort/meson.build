ort_lib = static_library('xpuort',
  files('contexts.c', 'library.c', 'npus.c', 'provider.c', 'session-options.c', 'session.c', 'watchdog.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, dependency('dl')],
)
