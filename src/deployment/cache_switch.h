#pragma once

#include <set>
#include <string>
#include <vector>

#include "assets/order.h"
#include "assets/versions.h"
#include "deployment/plan.h"

namespace sidecard::deployment {

// What a deployment has in the cache folder that is not in place yet.
struct Staged {
  std::vector<assets::Pick> assets;
  std::set<std::string> overwriting;  // The names of those whose destination holds something now.
  std::string generation;             // For build_dir to link to, or empty.

  [[nodiscard]] bool empty() const { return assets.empty() && generation.empty(); }
};

// Takes a cache folder from one deployment's files to another's, whole or not at all.
//
// Before anything moves, a journal of how to move it back is on the disk. Removing the journal commits the
// switch, so whoever finds one and owns no reload undoes it first.
//
// It blocks, and must run as the server's user: root writes nothing below a folder that this user controls.
class CacheSwitch {
 public:
  // Takes the lock on the versions.
  static Result<CacheSwitch> open(const Deployment& deployment);

  // A supervisor holds this for as long as it runs, so that no command moves its files, whoever runs that. It
  // is empty while there is no cache folder.
  static Fd claim(const Deployment& deployment);

  // These only read, so anyone may call them.
  static bool is_claimed(const Deployment& deployment);
  static bool is_under_way(const Deployment& deployment);
  // The servers with a switch under way in this folder.
  static std::vector<std::string> under_way_in(const std::string& cache_dir);

  [[nodiscard]] Result<> begin(const Staged& staged) const;
  // These two do nothing unless a switch is under way.
  [[nodiscard]] Result<> commit() const;
  [[nodiscard]] Result<> undo() const;

  // Deletes the versions that these assets had before. Not while a switch is under way.
  [[nodiscard]] Result<> discard_replaced(const std::vector<assets::OrderedAsset>& assets) const;

 private:
  CacheSwitch(const Deployment& deployment, Fd lock) : deployment_(deployment), lock_(std::move(lock)) {}

  const Deployment& deployment_;
  Fd lock_;
};

}  // namespace sidecard::deployment
