vulkan_lib = static_library('xpuvulkan',
  files('commands.c', 'device.c', 'drivers.c', 'exit.c', 'image.c', 'instance.c', 'mappings.c', 'memory.c', 'pipeline.c', 'probe.c', 'reflect.c',
    'submit.c'),
  c_args: '-DXPU_SHADERC_VERSION="@0@"'.format(shaderc_dep.version()),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, vulkan_dep, shaderc_dep],
)
