# gst-xpu-1.0 quantize.
env = lavapipe
env.set('PYTHONPATH', meson.current_source_dir() / '..')
foreach name : ['quantize', 'lost_scores']
  test(name, python, args: files(f'test_@name@.py'), env: env, suite: 'tool', kwargs: common)
endforeach

test('agreement', executable('agreement', 'agreement.c', '../../tools/gst-xpu/quantize/agreement.c',
  include_directories: tool_include, dependencies: [xpu_private_dep, json_dep, check_dep]),
  env: lavapipe, suite: 'tool', kwargs: common)
