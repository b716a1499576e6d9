#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>

#include "assets/sha256.h"
#include "base/log.h"
#include "gateway/server/gateway.h"
#include "host/descriptor_passing.h"
#include "host/fork.h"

namespace sidecard::gateway {
namespace {

constexpr Duration time_for_last_answers = 3s;

// Obeys the supervisor. Probes are answered from the loop that serves the callers, so they show whether it
// turns.
class Program {
 public:
  explicit Program(Counters& counters) : gateway_(counters) {}

  Result<> run() {
    TRY(receive());
    set_nonblocking(channel_number);
    const IoWatch supervisor(channel_number, EPOLLIN, [this](uint32_t) {
      outcome_ = receive();
      if (!outcome_) quit_loop();
    });
    const SignalWatch terminated(SIGTERM, [this](const signalfd_siginfo&) {
      after(time_for_last_answers, quit_loop);
      gateway_.drain(quit_loop);
    });
    run_loop();
    return outcome_;
  }

 private:
  Result<> receive() {
    std::array<char, 64> packet{};
    std::vector<Fd> descriptors;
    const ssize_t size = host::receive_with_descriptors(channel_number, packet, descriptors);
    if (size <= 0) return fail("the supervisor has gone");
    if (std::string_view(packet.data(), size) == probe_packet) {
      host::send_with_descriptors(channel_number, probe_packet, {});
      return {};
    }
    if (descriptors.empty()) return fail("the settings have not arrived");
    const std::string bytes = TRY(read_all(descriptors.front().get(), size_t{16} << 20));
    return gateway_.configure(TRY(read_settings(bytes)));
  }

  Gateway gateway_;
  Result<> outcome_;
};

Result<> run_program() {
  if (fcntl(sessions_number, F_GETFD) < 0)
    return fail("only a supervisor runs this program; see [gateway] in sidecard.toml(5)");
  // All gateways of a host share a user, and none may read another's key or tokens out of its memory.
  if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
    return fail_errno("cannot protect the gateway");
  std::signal(SIGPIPE, SIG_IGN);
  host::raise_descriptor_limit();
  TRY(assets::load_sha256());
  void* shared = mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED, counters_number, 0);
  if (shared == MAP_FAILED) return fail_errno("cannot map the counters");
  Counters& counters = *static_cast<Counters*>(shared);
  counters.connections = 0;
  return Program(counters).run();
}

}  // namespace
}  // namespace sidecard::gateway

int main() {
  const sidecard::Result<> outcome = sidecard::gateway::run_program();
  if (!outcome) sidecard::log::error(outcome.error().message);
  return outcome ? EXIT_SUCCESS : EXIT_FAILURE;
}
