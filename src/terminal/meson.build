sources = files(
  'caller_stream.cpp',
  'forwarder.cpp',
  'screen.cpp',
  'table.cpp',
)
