sources = files(
  'capture_test.cpp',
  'mcp_server_test.cpp',
  'turn_queue_test.cpp',
)
