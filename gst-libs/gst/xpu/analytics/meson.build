analytics_lib = static_library('xpuanalytics',
  files('entries.c', 'findings.c', 'geometry.c', 'keypoints.c', 'marks.c', 'metadata.c', 'objects.c', 'relations.c',
    'settle.c', 'timeline.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, gst_deps],
)
