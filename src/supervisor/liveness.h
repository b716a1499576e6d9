#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/loop.h"
#include "http/probe.h"
#include "supervisor/evidence.h"

namespace sidecard::supervisor {

// Probes a ready sidecar and, while that fails, looks whether it is working. One probe is outstanding at a
// time, for as long as it takes, since more would only pile up behind the work that delays it.
class Liveness {
 public:
  struct Hooks {
    std::function<const config::SidecarSpec&()> spec;  // A reload can change the intervals.
    // Behind the relay, which keeps idle connections open, its calls count instead of connections.
    std::function<std::optional<bool>()> has_calls;
    std::function<void(bool healthy, bool busy)> probed;
  };

  Liveness(std::string url, uint16_t port, const host::Meter& processes, Evidence& evidence, Hooks hooks);

  // Takes up a new interval.
  void reschedule();

 private:
  void tick();
  void report(const http::Probe::Answer& answer);
  bool uses_cpu();
  [[nodiscard]] bool holds_connection() const;

  std::string url_;
  uint16_t port_;
  const host::Meter& processes_;
  Evidence& evidence_;
  Hooks hooks_;
  std::unique_ptr<http::Probe> probe_;
  Instant sent_{};
  bool failing_ = false;
  Instant cpu_read_at_ = monotonic_now();
  Duration cpu_time_ = processes_.cpu_time();
  Timer timer_{[this] { tick(); }};
};

}  // namespace sidecard::supervisor
