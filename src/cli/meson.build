sidecard = executable(
  'sidecard',
  'check.cpp',
  'command.cpp',
  'main.cpp',
  dependencies: [layers, cli11],
  install: true,
)
