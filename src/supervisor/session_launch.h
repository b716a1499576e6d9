#pragma once

#include <vector>

#include "base/fd.h"
#include "control/parameters.h"
#include "host/launch.h"
#include "host/sandbox.h"
#include "lifecycle/deployment.h"
#include "supervisor/session.h"

// How the processes of sessions, and templates, are started.
namespace sidecard::supervisor {

// What a caller wants to run.
struct ProcessRequest {
  std::vector<std::string> command;  // Empty for a kernel.
  config::Variables environment;
  std::string directory;
  std::vector<Fd> descriptors;

  [[nodiscard]] bool is_kernel() const { return command.empty(); }
};

// These check a call to Run, and one to StartKernel.
Result<ProcessRequest> read_command_request(const control::Parameters& parameters,
                                            std::vector<Fd> descriptors);
Result<ProcessRequest> read_kernel_request(const control::Parameters& parameters,
                                           std::vector<Fd> descriptors);

// Both leave the sandbox to the caller, and the descriptor of the Python program too.
host::Launch session_launch(uint64_t number, const Session& session, const ProcessRequest& request,
                            const lifecycle::Deployment& deployment);
host::Launch template_launch(uint64_t number, const SessionFolder& home,
                             const lifecycle::Deployment& deployment);

// Calls back from the loop: with the sandbox for whoever owns `folder`, or null where sessions share a user.
void prepare_sandbox(const SessionFolder& folder, SessionFolders& folders,
                     const lifecycle::Deployment& deployment,
                     std::function<void(const host::SandboxResult&)> done);

}  // namespace sidecard::supervisor
