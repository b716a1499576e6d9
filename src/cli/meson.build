sidecard = executable(
  'sidecard',
  'check.cpp',
  'command.cpp',
  'import.cpp',
  'main.cpp',
  dependencies: [layers, cli11],
  install: true,
)
