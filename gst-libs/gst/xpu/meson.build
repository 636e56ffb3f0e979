# One static library for each folder. tests/test_source.py checks that each includes only those below it.
xpu_include = include_directories('.', '../..')
embed = [python, files('embed.py'), '@OUTPUT@', '@INPUT@']

subdir('base')
subdir('pacing')
subdir('tracking')
subdir('ir')
subdir('onnx')
subdir('passes')
subdir('codegen')
subdir('vulkan')
subdir('xrt')
subdir('npu')
subdir('ort')
subdir('runtime')
subdir('model')
subdir('frames')
subdir('analytics')
subdir('decoders')
subdir('infer')
subdir('events')
subdir('gate')
subdir('overlay')
subdir('recipes')
subdir('filters')
subdir('monitor')
subdir('api')

xpu_lib = shared_library('gstxpu-1.0',
  link_whole: [
    base_lib, ir_lib, onnx_lib, passes_lib, codegen_lib, vulkan_lib, npu_lib, ort_lib, runtime_lib, model_lib,
    frames_lib, analytics_lib, decoders_lib, infer_lib, recipes_lib, filters_lib, monitor_lib, api_lib,
  ],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'symbols.map', '-Wl,-Bsymbolic-functions'],
  link_depends: 'symbols.map',
  include_directories: xpu_include,
  dependencies: [glib_dep, gst_deps],
  soversion: 0,
  version: meson.project_version(),
  install: true,
)
headers = files('xpu.h', 'gstxpubuffer.h', 'gstxpuchannel.h', 'gstxpugraph.h', 'gstxpukeypoints.h',
  'gstxpuresults.h', 'gstxpuruntime.h')
install_headers(headers, subdir: 'gstreamer-1.0/gst/xpu')
import('pkgconfig').generate(name: 'gstreamer-xpu-1.0', description: 'Kernels and ONNX models on Vulkan GPUs',
  libraries: '-L${libdir} -lgstxpu-1.0', requires: 'gstreamer-1.0', subdirs: 'gstreamer-1.0')

has_introspection = find_program('g-ir-scanner', required: get_option('introspection')).found()
if has_introspection
  gir = import('gnome').generate_gir(xpu_lib, sources: headers, namespace: 'GstXpu', nsversion: '1.0',
    identifier_prefix: 'GstXpu', symbol_prefix: 'gst_xpu', header: 'gst/xpu/xpu.h', export_packages: 'gstreamer-xpu-1.0',
    includes: ['Gst-1.0', 'GstAnalytics-1.0'], include_directories: '../..', dependencies: gst_deps,
    extra_args: ['--quiet', '-DGST_USE_UNSTABLE_API'], fatal_warnings: get_option('werror'), install: true)
endif

# For applications, and for what is built with the library.
xpu_dep = declare_dependency(link_with: xpu_lib, include_directories: '../..', dependencies: gst_deps[0])
xpu_private_dep = declare_dependency(link_with: xpu_lib, include_directories: xpu_include,
  dependencies: [glib_dep, gst_deps])
meson.override_dependency('gstreamer-xpu-1.0', xpu_dep)
