sidecard = executable(
  'sidecard',
  'command.cpp',
  'main.cpp',
  dependencies: [layers, cli11],
  install: true,
)
