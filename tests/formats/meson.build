# Pixel formats, HDR and interlaced frames.
pictures = static_library('pictures', 'pictures.c', dependencies: element_test_dep)
foreach name : ['layouts', 'hdr', 'interlace']
  program = executable(name, f'@name@.c', link_with: pictures, dependencies: [element_test_dep, drm_dep],
    c_args: '-DGRAPHS="@0@/examples/graphs"'.format(meson.project_source_root()))
  test(name, program, env: lavapipe, suite: by_version, kwargs: common)
endforeach

env = lavapipe
env.set('PYTHONPATH', meson.project_source_root() / 'tests')
test('refused formats', python, args: files('test_refusals.py'), env: env, suite: by_version, kwargs: common)
