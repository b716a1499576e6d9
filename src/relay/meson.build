sources = files(
  'call.cpp',
  'connection.cpp',
  'dialer.cpp',
  'poller.cpp',
  'relay.cpp',
  'socket.cpp',
)
