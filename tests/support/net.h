#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "support/wait.h"

namespace sidecard::test {

// A loopback port outside the ephemeral range that nothing holds, and that no earlier call returned.
uint16_t free_port();

// "http://127.0.0.1:PORT"
std::string local_url(uint16_t port);

struct Response {
  int status = 0;  // 0 if there was no answer; `body` then says why.
  std::string body;
};

// Keeps its connection alive between calls. One thread at a time.
class HttpClient {
 public:
  explicit HttpClient(Duration limit = patience);

  Response get(const std::string& url);
  Response post(const std::string& url, const std::string& json);

 private:
  Response perform(const std::string& url);

  std::shared_ptr<void> handle_;
};

// One call on a connection of its own.
Response http_get(const std::string& url, Duration limit = patience);
Response http_post(const std::string& url, const std::string& json, Duration limit = patience);

}  // namespace sidecard::test
