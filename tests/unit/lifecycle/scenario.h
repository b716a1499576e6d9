#pragma once

#include <gmock/gmock.h>

#include "unit/lifecycle/world.h"

namespace sidecard::lifecycle {

// A world that has come to rest, and that fails the test if a promise is broken in it.
class Running : public World {
 public:
  explicit Running(std::vector<config::SidecarSpec> sidecars, bool hosted = false,
                   Machine::Options options = {.restarts_hosted = true})
      : World(deployment_of(std::move(sidecars), hosted), options) {
    settle();
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { EXPECT_THAT(violations, testing::IsEmpty()); }
};

inline config::SidecarSpec changed(config::SidecarSpec spec) {
  spec.command = {"v2"};
  return spec;
}

}  // namespace sidecard::lifecycle
