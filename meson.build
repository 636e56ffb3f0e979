project('gst-xpu', 'c',
  version: '0.1.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 1.1',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
python = find_program('python3')

gst_version = '>= 1.24'
glib_dep = [dependency('glib-2.0', version: '>= 2.68'), cc.find_library('m')]
gst_deps = [
  dependency('gstreamer-1.0', version: gst_version),
  dependency('gstreamer-base-1.0', version: gst_version),
  dependency('gstreamer-video-1.0', version: gst_version),
  dependency('gstreamer-allocators-1.0', version: gst_version),
  dependency('gstreamer-analytics-1.0', version: gst_version),
]
drm_dep = dependency('libdrm').partial_dependency(compile_args: true)
json_dep = dependency('json-glib-1.0')
mosquitto_dep = dependency('libmosquitto', version: '>= 2.0', required: get_option('mqtt'))
protobuf_dep = dependency('libprotobuf-c')
shaderc_dep = dependency('shaderc')
soup_dep = dependency('libsoup-3.0', required: get_option('http'))
tag_dep = dependency('gstreamer-tag-1.0', version: gst_version)
vulkan_dep = dependency('vulkan', version: '>= 1.3.255')
yaml_dep = dependency('yaml-0.1')

add_project_arguments(
  '-DXPU_VERSION="@0@"'.format(meson.project_version()),
  '-DG_LOG_DOMAIN="gst-xpu"',
  '-DGST_USE_UNSTABLE_API',
  cc.get_supported_arguments(
    '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wmissing-prototypes', '-Wshadow', '-Wvla',
    '-Wformat=2', '-Wno-format-nonliteral',
  ),
  language: 'c',
)

subdir('gst-libs/gst/xpu')
subdir('plugins/xpu')
subdir('plugins/mqtt')
subdir('tools')
subdir('python')
if meson.is_subproject()
  subdir_done()
endif
subdir('examples/library')
subdir('examples/python')
subdir('examples/multi-camera')
subdir('examples/npu')
if get_option('tests')
  subdir('tests')
endif
