sources = files(
  'capture.cpp',
  'execution.cpp',
  'executor.cpp',
  'json_rpc.cpp',
  'kernel.cpp',
  'link.cpp',
  'mcp_server.cpp',
  'mcp_stdio.cpp',
  'mcp_tool.cpp',
  'transcript.cpp',
)

subdir('python')
