sources = files(
  'json_test.cpp',
  'metrics_test.cpp',
  'text_test.cpp',
)
