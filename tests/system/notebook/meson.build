sources = files(
  '../sessions/session_test.cpp',
  'corpus_test.cpp',
  'forked_test.cpp',
)
