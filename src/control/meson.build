sources = files(
  'framing.cpp',
)
