#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/result.h"
#include "config/specs.h"
#include "host/launcher.h"
#include "host/site.h"

namespace sidecard::deployment {

struct Provisioned {
  std::string environment;  // The folder of the generation to use; empty without a Python environment.
  std::shared_ptr<const Fd> lease;  // Keeps that generation from being removed.
  // By destination. A version changes with the content.
  std::map<std::string, std::string> asset_versions;
};

// Brings a server's Python environment and assets up to date, side by side, in child processes. It shows
// its own progress on the terminal or in the log.
class Provisioner {
 public:
  struct Options {
    bool warm = false;      // Ignore auto_build = false and auto_provision = false.
    bool verify = false;    // Hash the assets again.
    config::Limits limits;  // Of each job, where no supervisor has limited the slice.
  };
  struct Events {
    std::function<void(const std::string&)> progress;  // Optional. One line, for STATUS=.
    // Once, from the loop, when no job is left. The object may be destroyed from inside it.
    std::function<void(Result<Provisioned>)> done;
  };

  static std::unique_ptr<Provisioner> start(host::Launcher& launcher, const config::ServerSpec& spec,
                                            const host::Site& site, Options options, Events events);
  virtual ~Provisioner() = default;

  // Stops the jobs. `done` follows.
  virtual void cancel() = 0;
};

}  // namespace sidecard::deployment
