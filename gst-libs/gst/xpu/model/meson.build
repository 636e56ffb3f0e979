model_glsl = custom_target(command: embed, output: 'model-glsl.h', input: files(
  'kernels/layout-probe.glsl',
))
peaks_glsl = custom_target(command: embed, output: 'peaks-glsl.h', input: files('kernels/peak.glsl'))

model_lib = static_library('xpumodel',
  files('cache.c', 'compile.c', 'inputs.c', 'matrix-layout.c', 'measure.c', 'model-stats.c', 'modelinfo.c',
    'background-tuning.c', 'candidates.c', 'crosscheck.c', 'family-check.c', 'family-trial.c', 'fitting.c', 'from-plan.c',
    'layer-race.c',
    'network.c', 'origin.c', 'output-analysis.c', 'peaks.c', 'placement.c', 'preprocessing.c', 'trial.c',
    'tuning-cache.c', 'workspace.c'),
  files('delegate.c', 'input-range.c', 'input-size.c', 'modelinfo-lines.c', 'output-range.c', 'probe.c'),
  model_glsl,
  peaks_glsl,
  c_args: '-DXPU_SHADERC_VERSION="@0@"'.format(shaderc_dep.version()),
  include_directories: xpu_include,
  implicit_include_directories: false,
  dependencies: [base_dep],
)
