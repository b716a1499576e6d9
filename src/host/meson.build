sources = files(
  'bus.cpp',
  'child_variables.cpp',
  'enclosed_child.cpp',
  'fork.cpp',
  'free_port.cpp',
  'gated_process.cpp',
  'journal_log.cpp',
  'kernel_files.cpp',
  'launch.cpp',
  'launcher.cpp',
  'piped_log.cpp',
  'plain_backend.cpp',
  'scope.cpp',
  'scope_properties.cpp',
  'service_manager.cpp',
  'site.cpp',
  'sockets.cpp',
  'systemd_backend.cpp',
  'usage.cpp',
)

# The library's headers have no version macro.
uses = [sdbus, declare_dependency(compile_args: '-DSDBUS_MAJOR=' + sdbus.version().split('.')[0])]
