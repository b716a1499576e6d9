#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "host/site.h"

namespace sidecard::host {

// What a process in a sandbox is and sees. To the host it is `uid`; to itself it is `account`.
struct SandboxPlan {
  Account account;
  uid_t uid = 0;
  // Besides root, the one user whose processes can join. If it is `uid` itself, the sandbox has no user
  // namespace, because such a process can join only those that are made directly in the host's.
  uid_t joiner = 0;
  std::string hidden;                 // A folder that looks empty, apart from `visible`.
  std::string folder;                 // Its own.
  std::vector<std::string> visible;   // These stay in place, if they exist and `account` can reach them.
  std::optional<uint64_t> temp_size;  // Of each temporary folder.
};

// Namespaces of users, mounts and IPC. They go, with their temporary files, once this object and their last
// process are gone.
struct Sandbox {
  std::vector<Fd> namespaces;  // In the order of joining.
  uid_t inner_uid = 0;         // What a process has to become once it has joined.
};

using SandboxResult = Result<std::shared_ptr<const Sandbox>>;

// For its last holder. Freeing large temporary folders takes seconds, which a helper then spends.
void release_in_helper(std::shared_ptr<const Sandbox> sandbox);

// Needs root. Calls back from the loop.
void build_sandbox(const SandboxPlan& plan, std::function<void(const SandboxResult&)> done);

}  // namespace sidecard::host
