sources = files(
  'caller_stream.cpp',
  'forwarder.cpp',
)
