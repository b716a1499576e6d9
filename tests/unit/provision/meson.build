sources = files(
  '../../support/origin.cpp',
  'download_test.cpp',
  'fetch_test.cpp',
  'generations_test.cpp',
  'remote_test.cpp',
  'scratch.cpp',
  'text_test.cpp',
)
