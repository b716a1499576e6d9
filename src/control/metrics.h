#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/result.h"

namespace sidecard::control {

// Serves GET /metrics on 127.0.0.1.
class MetricsListener {
 public:
  // Asked for each scrape. It answers later, from the loop, with the metrics.
  using Source = std::function<void(std::function<void(const Result<std::string>&)>)>;

  static Result<std::unique_ptr<MetricsListener>> listen(uint16_t port, Source source);
  virtual ~MetricsListener() = default;
};

}  // namespace sidecard::control
