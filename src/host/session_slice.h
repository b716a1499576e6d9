#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/loop.h"
#include "host/service_manager.h"
#include "host/usage.h"

namespace sidecard::host {

// The slice inside a server's in which its sessions run, and yield as one to everything else.
//
// The kernel would sooner drop a model's mapped weights than refuse a session memory. So the sessions' limit
// follows what the rest of the server leaves, and their own pages are the ones that go.
class SessionSlice {
 public:
  // Those that this sets, and that systemd keeps in drop-ins.
  static constexpr std::array properties{"Description", "CPUWeight", "IOWeight", "MemoryMax"};

  SessionSlice(ServiceManager& manager, std::string unit) : manager_(manager), unit_(std::move(unit)) {}

  // Before each session's scope is started. `server` measures the slice around this one.
  void admit(Meter server, std::optional<uint64_t> server_limit);
  // After the rest of the server may have grown or shrunk.
  void follow(std::optional<uint64_t> server_limit);

  [[nodiscard]] const std::string& unit() const { return unit_; }
  [[nodiscard]] bool was_used() const { return server_.has_value(); }

 private:
  void set_limit();

  ServiceManager& manager_;
  std::string unit_;
  std::optional<Meter> server_;
  std::optional<uint64_t> server_limit_;  // Ours, for while that slice has no cgroup to read it from.
  uint64_t limit_ = 0;
  Timer next_look_{[this] { follow(server_limit_); }};
};

}  // namespace sidecard::host
