runtime_glsl = custom_target(command: embed, output: 'runtime-glsl.h', input: 'kernels/fragments.glsl')

runtime_lib = static_library('xpuruntime',
  files('account.c', 'buffer.c', 'choice.c', 'compare.c', 'crosscheck.c', 'device.c', 'ends.c', 'facts.c', 'fallback.c', 'fragments.c', 'graph.c',
    'kernel.c', 'library.c', 'loader.c', 'measure.c', 'model.c', 'network.c', 'origin.c', 'peaks.c', 'poison.c', 'pool.c', 'queue.c',
    'record.c', 'regions.c', 'relay.c', 'runtime.c', 'selftest.c', 'sensors.c', 'sharing.c', 'stream.c', 'trace.c',
    'trial.c', 'tuner.c', 'winners.c', 'workspace.c'),
  runtime_glsl,
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep],
)
