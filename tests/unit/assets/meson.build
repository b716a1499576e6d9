sources = files(
  'download_test.cpp',
  'fetch_test.cpp',
  'remote_test.cpp',
  'text_test.cpp',
)
sources += files('../../support/origin.cpp', '../scratch.cpp')
