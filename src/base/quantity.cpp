#include "base/quantity.h"

#include <fmt/core.h>

#include <cmath>

namespace sidecard {

Instant monotonic_now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now());
}

uint64_t wall_clock_usec() {
  return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{}B", bytes);
  auto scaled = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGTPE";
  for (; scaled >= 1024; scaled /= 1024) prefixes.remove_prefix(1);
  return fmt::format("{:.1f}{}", scaled, prefixes.front());
}

std::string format_duration(Duration duration) {
  if (duration < 1s) return fmt::format("{} ms", duration / 1ms);
  if (duration < 10s) return fmt::format("{:g} s", std::round(to_seconds(duration) * 10) / 10);
  if (duration < 1min) return fmt::format("{} s", duration / 1s);
  const auto two_units = [duration](Duration large, const char* large_name, Duration small,
                                    const char* small_name) {
    const auto rest = (duration % large) / small;
    return fmt::format("{} {}", duration / large, large_name) +
           (rest > 0 ? fmt::format(" {} {}", rest, small_name) : "");
  };
  if (duration < 1h) return two_units(1min, "min", 1s, "s");
  if (duration < 24h) return two_units(1h, "h", 1min, "min");
  return two_units(24h, "d", 1h, "h");
}

}  // namespace sidecard
