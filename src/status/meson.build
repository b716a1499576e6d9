sources = files(
  'failure_text.cpp',
  'json.cpp',
  'metrics_listener.cpp',
  'metrics_text.cpp',
  'text.cpp',
)
uses = [microhttpd_headers]
