# What the gateway shares with the supervisor and the command line. The program itself is in server/.
sources = files(
  'channel.cpp',
  'file_helper.cpp',
  'tokens.cpp',
)
