sources = files(
  'failure_text.cpp',
  'json.cpp',
  'metrics_text.cpp',
  'text.cpp',
)
