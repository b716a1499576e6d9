#include "support/net.h"

#include <curl/curl.h>

#include "base/endpoint.h"
#include "base/fd.h"
#include "support/must.h"

namespace sidecard::test {
namespace {

size_t append_to_body(char* data, size_t /*one*/, size_t size, void* body) {
  static_cast<std::string*>(body)->append(data, size);
  return size;
}

}  // namespace

uint16_t free_port() {
  static uint16_t last = 12000;
  while (true) {
    const SocketAddress address = Endpoint{.port = ++last}.address();
    const Fd probe(must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
    if (bind(probe.get(), address.get(), address.length) == 0) return last;
  }
}

std::string local_url(uint16_t port) {
  return Endpoint{.port = port}.url();
}

HttpClient::HttpClient(Duration limit) : handle_(curl_easy_init(), curl_easy_cleanup) {
  static curl_slist* const headers = curl_slist_append(nullptr, "Content-Type: application/json");
  curl_easy_setopt(handle_.get(), CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(handle_.get(), CURLOPT_TIMEOUT_MS, static_cast<long>(limit / 1ms));
  curl_easy_setopt(handle_.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle_.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(handle_.get(), CURLOPT_WRITEFUNCTION, append_to_body);
}

Response HttpClient::get(const std::string& url) {
  curl_easy_setopt(handle_.get(), CURLOPT_HTTPGET, 1L);
  return perform(url);
}

Response HttpClient::post(const std::string& url, const std::string& json) {
  curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(json.size()));
  curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, json.data());
  return perform(url);
}

Response HttpClient::perform(const std::string& url) {
  std::string body;
  curl_easy_setopt(handle_.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(handle_.get(), CURLOPT_WRITEDATA, &body);
  const CURLcode code = curl_easy_perform(handle_.get());
  if (code != CURLE_OK) return {.body = curl_easy_strerror(code)};
  long status = 0;
  curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
  return {.status = static_cast<int>(status), .body = std::move(body)};
}

Response http_get(const std::string& url, Duration limit) {
  return HttpClient(limit).get(url);
}

Response http_post(const std::string& url, const std::string& json, Duration limit) {
  return HttpClient(limit).post(url, json);
}

}  // namespace sidecard::test
