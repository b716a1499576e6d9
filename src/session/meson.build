sources = files(
  'capture.cpp',
  'door.cpp',
  'execution.cpp',
  'executor.cpp',
  'json_rpc.cpp',
  'kernel.cpp',
  'lasting_kernel.cpp',
  'link.cpp',
  'mcp_server.cpp',
  'mcp_stdio.cpp',
  'mcp_tool.cpp',
  'python_program.cpp',
  'sender.cpp',
  'service.cpp',
  'service_messages.cpp',
  'transcript.cpp',
)

subdir('python')
