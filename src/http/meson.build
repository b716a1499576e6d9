sources = files(
  'curl.cpp',
  'probe.cpp',
  'transfer.cpp',
)
uses = [curl_headers]
