sources = files(
  'batches.cpp',
  'conversation.cpp',
  'definitions.cpp',
  'hub.cpp',
  'jobs.cpp',
  'json_rpc.cpp',
  'lines.cpp',
  'resources.cpp',
  'results.cpp',
  'search.cpp',
  'stdio.cpp',
  'tools.cpp',
)
