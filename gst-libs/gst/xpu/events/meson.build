# It goes into the plugin and the tool, so the library does not depend on libjpeg-turbo.
jpeg_dep = dependency('libturbojpeg', version: '>= 2.0', required: get_option('snapshots'))
events_lib = static_library('xpuevents',
  files('album.c', 'bulletin.c', 'crops.c', 'event.c', 'journal.c', 'reader.c', 'removal.c', 'sightings.c',
    'watcher.c', 'zones-file.c', 'zones.c', jpeg_dep.found() ? 'jpeg.c' : 'jpeg-none.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  dependencies: [base_dep, gst_deps, jpeg_dep],
)
events_dep = declare_dependency(link_with: events_lib)
