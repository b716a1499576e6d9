sources = files(
  '../../support/origin.cpp',
  'assets_test.cpp',
  'environments_test.cpp',
  'secrets_test.cpp',
)
