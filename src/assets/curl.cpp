#include "assets/curl.h"

#include <csignal>

#include "base/shared_library.h"

namespace sidecard::assets {
namespace {

Curl curl_functions;

Result<> bind_curl() {
  const auto library = TRY(SharedLibrary::open("libcurl.so.4"));
#define SIDECARD_BIND(name) TRY(library.bind(curl_functions.name, "curl_" #name));
  SIDECARD_CURL_FUNCTIONS(SIDECARD_BIND)
#undef SIDECARD_BIND
  // With CURLOPT_NOSIGNAL, which threads need, this is left to us.
  std::signal(SIGPIPE, SIG_IGN);
  const CURLcode code = curl_functions.global_init(CURL_GLOBAL_DEFAULT);
  if (code != CURLE_OK) return fail("cannot initialise libcurl: {}", curl_functions.easy_strerror(code));
  return {};
}

}  // namespace

Result<> load_curl() {
  static const Result<> loaded = bind_curl();
  return loaded;
}

const Curl& curl() {
  return curl_functions;
}

}  // namespace sidecard::assets
