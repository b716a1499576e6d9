#include "session/service.h"

#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <map>

#include "base/log.h"
#include "host/descriptor_passing.h"
#include "host/fork.h"
#include "session/executor.h"
#include "session/lasting_kernel.h"

namespace sidecard::session {
namespace {

class Service {
 public:
  explicit Service(std::string server) : server_(std::move(server)) {}

 private:
  void receive() {
    std::array<char, 256> packet{};
    std::vector<Fd> descriptors;
    const ssize_t size = host::receive_with_descriptors(service_socket_number, packet, descriptors);
    if (size <= 0) return stop();
    const std::string id(packet.data(), size);
    if (descriptors.size() != 1) close(id);
    if (descriptors.size() == 3) open(id, std::move(descriptors[0]), std::move(descriptors[1]));
    if (!descriptors.empty() && kernels_.contains(id)) kernels_.at(id)->serve(std::move(descriptors.back()));
  }

  void open(const std::string& id, Fd calls, Fd process) {
    std::unique_ptr<Link> link = Link::handed_over(server_, id, std::move(calls), std::move(process));
    Result<ServerInfo> server_info = link->describe();
    if (!server_info) return log::warning(server_info.error().within("session " + id).message);
    kernels_[id] = std::make_unique<LastingKernel>(
        std::make_unique<Executor>(std::move(link), std::move(*server_info)), [this] { drop_closed(); });
  }

  // A caller may still be owed the result of what was running.
  void close(const std::string& id) {
    auto found = kernels_.extract(id);
    if (!found) return;
    closed_.emplace_back(std::move(found.mapped()))->close();
    drop_closed();
  }

  void stop() {
    supervisor_ = {};
    while (!kernels_.empty()) close(std::string(kernels_.begin()->first));
    drop_closed();
  }

  void drop_closed() {
    std::erase_if(closed_, [](const auto& kernel) { return kernel->is_idle(); });
    if (!supervisor_ && kernels_.empty() && closed_.empty()) quit_loop();
  }

  std::string server_;
  std::map<std::string, std::unique_ptr<LastingKernel>> kernels_;
  std::vector<std::unique_ptr<LastingKernel>> closed_;
  IoWatch supervisor_{service_socket_number, EPOLLIN, [this](uint32_t) { receive(); }};
  SignalWatch terminated_{SIGTERM, [this](const signalfd_siginfo&) { stop(); }};
};

}  // namespace

Result<int> run_service(const std::string& server) {
  if (host::inherited_descriptors().empty()) return fail("only a supervisor runs this command");
  // Where it has to share a user, that user's other processes must not read the sessions out of it.
  if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
    return fail_errno("cannot protect the session service");
  std::signal(SIGPIPE, SIG_IGN);
  host::raise_descriptor_limit();
  Service service(server);  // NOLINT(misc-const-correctness): its callbacks change it.
  run_loop();
  return EXIT_SUCCESS;
}

}  // namespace sidecard::session
