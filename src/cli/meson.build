sidecard = executable(
  'sidecard',
  'check.cpp',
  'command.cpp',
  'import.cpp',
  'jobs.cpp',
  'main.cpp',
  'warm.cpp',
  dependencies: [layers, cli11],
  install: true,
)
