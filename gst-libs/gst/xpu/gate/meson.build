gate_glsl = custom_target(command: embed, output: 'gate-glsl.h', input: files('kernels/thumbnail.glsl'))

# It goes into the plugin, which is its only user.
gate_lib = static_library('xpugate',
  files('gate.c', 'stillness.c', 'thumbnail.c'),
  gate_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  dependencies: [base_dep, gst_deps],
)
gate_dep = declare_dependency(link_with: gate_lib)
