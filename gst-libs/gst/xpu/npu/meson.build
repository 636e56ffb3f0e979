npu_lib = static_library('xpunpu',
  files('abandoned.c', 'aiecc.c', 'child.c', 'contract.c', 'device.c', 'elf-file.c', 'instructions.c', 'job.c',
    'memory.c', 'probe.c', 'program.c'),
  c_args: '-DXPU_HAS_NPU=@0@'.format(has_npu.to_int()),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep, dependency('dl'), dependency('gio-2.0')],
)
