sources = files(
  'framing_test.cpp',
  'server_test.cpp',
)
