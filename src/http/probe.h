#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/quantity.h"
#include "base/result.h"

namespace sidecard::http {

// One request on a connection of its own, through no proxy and following no redirect.
class Probe {
 public:
  struct Request {
    std::string url;
    std::optional<std::string> json_body;  // Makes it a POST.
    Duration timeout{};                    // Zero is none.
  };
  struct Answer {
    bool ok = false;   // 2xx
    std::string text;  // "HTTP 503: loading", safe to print.
  };

  // Opens libcurl if that has not happened yet. The probe may be destroyed from inside `done`.
  static Result<std::unique_ptr<Probe>> send(const Request& request, std::function<void(const Answer&)> done);
  virtual ~Probe() = default;

  // Of our end of the connection, or 0.
  [[nodiscard]] virtual uint16_t local_port() const = 0;
};

// Opening libcurl takes as long as starting a scope does, so it pays to do both at once.
void prepare_probes();

}  // namespace sidecard::http
