sources = files(
  '../gateway/gateway_test.cpp',
  'agents_test.cpp',
)
