# PyGObject looks for gi/overrides in every folder of Python's path, so in a checkout PYTHONPATH names this one.
if not has_introspection
  subdir_done()
endif
python_dir = get_option('python.purelibdir')
if python_dir == ''
  python_dir = run_command(python, files('find_folder.py'), get_option('prefix'), check: true).stdout().strip()
endif
overrides_dir = python_dir / 'gi' / 'overrides'
install_data('gi/overrides/GstXpu.py', install_dir: overrides_dir, install_tag: 'python-runtime')
install_data('gi/overrides/_gstxpu/__init__.py', 'gi/overrides/_gstxpu/library.py', 'gi/overrides/_gstxpu/model.py',
  'gi/overrides/_gstxpu/results.py', 'gi/overrides/_gstxpu/py.typed',
  install_dir: overrides_dir / '_gstxpu', install_tag: 'python-runtime')
# mypy reads an installed module's types only if a folder on the way to it, or of its name, has this mark.
install_data('gi/overrides/_gstxpu/py.typed', install_dir: overrides_dir / 'GstXpu', install_tag: 'python-runtime')
