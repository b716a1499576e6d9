#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/loop.h"
#include "control/server.h"
#include "host/backend.h"
#include "lifecycle/machine.h"

namespace sidecard::supervisor {

// What keeps a service from being as it is wanted: "model to load".
std::string awaited_of(const lifecycle::Machine& machine, const lifecycle::Service& service);

// The same for all that the reload under way waits for.
std::string awaited_by_reload(const lifecycle::Machine& machine);

bool systemd_is_silent(const host::Backend& backend);

// Tells a caller what it waits for, once that takes longer than a second, and again when it changes.
class WaitNotices {
 public:
  WaitNotices(std::shared_ptr<control::Call> call, const host::Backend& backend,
              std::function<std::string()> awaited);
  WaitNotices(const WaitNotices&) = delete;
  WaitNotices& operator=(const WaitNotices&) = delete;

 private:
  void look();

  std::shared_ptr<control::Call> call_;
  const host::Backend& backend_;
  std::function<std::string()> awaited_;
  std::string told_;
  Timer timer_{[this] { look(); }};
};

}  // namespace sidecard::supervisor
