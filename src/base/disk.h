#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace sidecard {

std::string parent_of(const std::string& path);
std::string name_of(const std::string& path);

// Who this job runs as, for a message.
std::string own_user();

// Opens a regular file that another user may have swapped for a link or a pipe, without ever blocking.
Result<Fd> open_regular(const std::string& path, int flags);

// With its parents. Where permission is missing, the error holds the command that grants it.
Result<> make_writable_folder(const std::string& path);

// Returns an empty descriptor if another process holds the lock.
Result<Fd> try_lock(const std::string& path);
// Calls `waiting` first if it has to wait.
Result<Fd> wait_for_lock(const std::string& path, const std::function<void()>& waiting);

// Checks that `bytes` more fit into the file system of `folder`.
Result<> require_space(const std::string& folder, uint64_t bytes);

// The error for a write that has just failed; for a full disk it names the cure.
Failed fail_to_write(const std::string& path);

// Page cache is charged to whoever touched it first, so what a job leaves cached would never count
// against the sidecar that maps it. Only pages that are already on the disk can be dropped.
void drop_cache(int fd);

// Makes files and folders durable, and then drops them from the page cache. Many share one sync.
Result<> flush(const std::vector<std::string>& paths);
// The same for a folder and all below it.
Result<> flush_tree(const std::string& folder);

// A file, a link or a folder, also one with read-only folders in it. One that is missing is no error.
Result<> remove_tree(const std::string& path);

}  // namespace sidecard
