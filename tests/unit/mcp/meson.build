sources = files(
  'conversation_test.cpp',
  'results_test.cpp',
  'search_test.cpp',
)
