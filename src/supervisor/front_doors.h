#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "config/specs.h"
#include "lifecycle/events.h"
#include "relay/relay.h"

namespace sidecard::supervisor {

// The relays of a server, by the name of their sidecar.
class FrontDoors {
 public:
  explicit FrontDoors(std::function<void(lifecycle::Event)> post) : post_(std::move(post)) {}

  // Opens those that are missing.
  Result<> open(const config::ServerSpec& spec);
  void close_all_but(const config::ServerSpec& spec);

  [[nodiscard]] relay::Relay* find(const std::string& sidecar) const;
  [[nodiscard]] lifecycle::event::Traffic traffic() const;

 private:
  std::function<void(lifecycle::Event)> post_;
  std::map<std::string, std::unique_ptr<relay::Relay>> relays_;
};

// Adds who holds the port to an error from listening on it.
Error explain_listen_error(const Error& error, const Endpoint& endpoint);

}  // namespace sidecard::supervisor
