#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/json_fwd.h"
#include "base/result.h"

namespace sidecard::control {

// A server's status in Prometheus's text format.
std::string metrics_text(const Json& status);

// Serves GET /metrics on 127.0.0.1.
class MetricsListener {
 public:
  // Asked for each scrape. It answers later, from the loop, with a status.
  using Source = std::function<void(std::function<void(const Result<const Json*>&)>)>;

  static Result<std::unique_ptr<MetricsListener>> listen(uint16_t port, Source source);
  virtual ~MetricsListener() = default;
};

}  // namespace sidecard::control
