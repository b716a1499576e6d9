#pragma once

#include <string>
#include <vector>

#include "base/fd.h"
#include "config/specs.h"

namespace sidecard::environment {

// All that a build depends on, as text to compare.
std::string recipe_of(const config::EnvironmentSpec& spec);

struct FoundEnvironment {
  enum class State { missing, outdated, current, foreign };

  State state = State::missing;
  std::string prefix;
  Fd lease;  // Keeps a generation from being removed.

  [[nodiscard]] bool needs_build() const { return state == State::missing || state == State::outdated; }
};

// An environment holds its own path, so it cannot be built aside and moved. Each build gets a folder that
// is never used again, and build_dir is a link that is switched once the build is whole:
//
//   CACHE/pip -> .sidecard/pip/GENERATION/env
//   CACHE/.sidecard/pip/GENERATION/recipe     written last; whoever uses the generation holds a lock on it
class Generations {
 public:
  explicit Generations(std::string build_dir);

  // These two only read, and never block.
  [[nodiscard]] Result<FoundEnvironment> find(const std::string& recipe) const;
  [[nodiscard]] std::vector<std::string> unused() const;

  [[nodiscard]] Result<> prepare() const;
  [[nodiscard]] std::string lock_path() const { return folder_ + "/.lock"; }

  // The rest needs that lock. A generation is given by its folder.
  [[nodiscard]] Result<std::string> begin() const;
  [[nodiscard]] Result<> publish(const std::string& generation, const std::string& recipe) const;
  [[nodiscard]] Result<> remove_unused() const;

  static std::string prefix_of(const std::string& generation) { return generation + "/env"; }

 private:
  [[nodiscard]] std::string linked() const;  // Empty unless build_dir is a link of ours.
  [[nodiscard]] Result<FoundEnvironment> find_foreign() const;

  std::string build_dir_;
  std::string relative_folder_;
  std::string folder_;
};

bool has_python(const std::string& prefix);

}  // namespace sidecard::environment
