cpp.has_header('boost/beast/version.hpp', required: true)

sources = files(
  'call.cpp',
  'connection.cpp',
  'dialer.cpp',
  'message.cpp',
  'peer.cpp',
  'poller.cpp',
  'relay.cpp',
  'socket.cpp',
)
