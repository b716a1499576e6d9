#pragma once

#include <functional>

#include "provision/messages.h"

// Inside a job. Jobs handle no signal: whatever they leave on the disk is safe at every moment, so being
// stopped is the same as being killed.
namespace sidecard::provision {

// Callable from any thread.
using Reporter = std::function<void(const Report&)>;

// These are the whole life of a job's process, and return its exit status.
Result<int> build_job_main();
Result<int> fetch_job_main();

}  // namespace sidecard::provision
