sources = files(
  'curl.cpp',
  'transfer.cpp',
)
uses = [curl_headers]
