runtime_lib = static_library('xpuruntime',
  files('account.c', 'buffer.c', 'device-choice.c', 'device.c', 'fallback.c', 'gpu-engine.c', 'graph.c', 'kernel.c',
    'model.c', 'npu-engine.c', 'poison.c', 'pool.c', 'queue.c', 'record.c', 'runtime.c', 'segments.c', 'sensors.c',
    'session-engine.c', 'shared-model.c', 'sharing.c', 'speed.c', 'stream.c', 'trace.c', 'workers.c'),
  files('counts.c'),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep],
)
