fuzz_targets = {
  'alphabet': xpu_private_dep,
  'cache': base_dep,
  'graph': xpu_private_dep,
  'head': xpu_private_dep,
  'instructions': xpu_private_dep,
  'labels': xpu_private_dep,
  'modelinfo': xpu_private_dep,
  'onnx': [onnx_dep, passes_dep, codegen_dep],
  'zones': [xpu_private_dep, events_dep],
}
if mosquitto_dep.found()
  fuzz_targets += {'mqtt': mqtt_dep}
endif
has_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')
mutators = {'onnx': static_library('onnx-mutator', 'onnx-mutator.c', onnx_proto[1], dependencies: [base_dep, protobuf_dep])}

foreach name, uses : fuzz_targets
  replay = executable(f'replay-@name@', f'@name@.c', 'fuzz.c', 'replay.c', dependencies: uses)
  test(f'fuzz inputs of @name@', replay, args: meson.current_source_dir() / 'inputs' / name, env: lavapipe,
    suite: 'library', kwargs: common)
  if has_libfuzzer
    executable(f'fuzz-@name@', f'@name@.c', 'fuzz.c', link_whole: mutators.get(name, []),
      link_args: '-fsanitize=fuzzer', dependencies: uses)
  endif
endforeach
