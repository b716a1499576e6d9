#pragma once

#include <functional>

#include "http/curl.h"

namespace sidecard::http {

// One libcurl transfer on the event loop. All transfers of a process share one multi handle, and with it
// their connections. Needs load_curl().
class Transfer {
 public:
  Transfer();
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();  // Cancels it. Allowed inside `done`, but not inside libcurl's own callbacks.

  template <typename Value>
  void set(CURLoption option, Value value) {
    curl().easy_setopt(easy_, option, value);
  }
  template <typename Value>
  [[nodiscard]] Value info(CURLINFO which) const {
    Value value{};
    curl().easy_getinfo(easy_, which, &value);
    return value;
  }
  void add_header(const std::string& line);

  // Calls back from the loop. Can be called again after that.
  void start(std::function<void(CURLcode)> done);

 private:
  friend class Multi;

  CURL* easy_;
  curl_slist* headers_ = nullptr;
  std::function<void(CURLcode)> done_;
};

}  // namespace sidecard::http
