sources = files(
  'activation.cpp',
  'build.cpp',
  'generations.cpp',
  'order.cpp',
  'tidier.cpp',
)
