sources = files(
  'child_variables_test.cpp',
  'launcher_test.cpp',
  'sockets_test.cpp',
)
