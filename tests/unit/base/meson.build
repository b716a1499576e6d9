sources = files(
  'loop_test.cpp',
  'text_test.cpp',
)
