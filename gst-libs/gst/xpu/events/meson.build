# It goes into the plugin and the tool, and not into the library.
events_lib = static_library('xpuevents',
  files('bulletin.c', 'event.c', 'journal.c', 'reader.c', 'removal.c', 'sightings.c', 'watcher.c', 'zones-file.c',
    'zones.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  dependencies: [base_dep, gst_deps],
)
events_dep = declare_dependency(link_with: events_lib)
