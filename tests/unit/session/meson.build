sources = files(
  'capture_test.cpp',
  'mcp_server_test.cpp', 'transcript_test.cpp',
)
