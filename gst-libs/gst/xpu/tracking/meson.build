tracking_lib = static_library('xputracking',
  files('appearance.c', 'assignment.c', 'boxes.c', 'matching.c', 'motion.c', 'recognition.c', 'tracker.c', 'votes.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [glib_dep],
)
tracking_dep = declare_dependency(link_with: tracking_lib, include_directories: xpu_include,
  dependencies: [glib_dep])
