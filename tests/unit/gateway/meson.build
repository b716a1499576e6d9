sources = files(
  'provider_test.cpp',
  'requests_test.cpp',
)
uses = [gateway_server]
