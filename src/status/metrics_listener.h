#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/result.h"
#include "status/status.h"

namespace sidecard::status {

// Serves GET /metrics on 127.0.0.1.
class MetricsListener {
 public:
  // Asked for each scrape. It answers later, from the loop, with a status.
  using Source = std::function<void(std::function<void(const Result<Server>&)>)>;

  static Result<std::unique_ptr<MetricsListener>> listen(uint16_t port, Source source);
  virtual ~MetricsListener() = default;
};

}  // namespace sidecard::status
