zones_page = custom_target(command: embed, output: 'zones-page.h', input: files('page.css', 'page.html', 'page.js'))
zones_command_dep = declare_dependency(
  sources: [files('document.c', 'frame.c', 'zones.c', soup_dep.found() ? 'server.c' : 'server-none.c'), zones_page],
  dependencies: [events_dep, soup_dep])
