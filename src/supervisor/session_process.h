#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/json_fwd.h"
#include "base/lifetime.h"
#include "base/text.h"
#include "control/server.h"
#include "host/launcher.h"
#include "supervisor/session_launch.h"
#include "supervisor/session_template.h"

namespace sidecard::supervisor {

// A command or a kernel of a session, in its own scope, and the call that waits for its end.
class SessionProcess {
 public:
  // What it starts from.
  struct Origin {
    host::Launcher& launcher;
    SessionFolders& folders;
    lifecycle::DeploymentPtr deployment;
    std::shared_ptr<KernelTemplate> forker;  // Null unless it is a forked kernel.
  };

  // `ended` comes from the loop, after the call's last reply, and has to destroy this.
  SessionProcess(uint64_t number, Session& session, ProcessRequest request,
                 std::shared_ptr<control::Call> call, Origin origin, std::function<void()> ended);
  SessionProcess(const SessionProcess&) = delete;
  SessionProcess& operator=(const SessionProcess&) = delete;
  ~SessionProcess();

  // The notice tells the caller why.
  void stop(const std::optional<std::string>& notice = {});
  void kill(const std::optional<std::string>& notice = {});
  void signal(int number, bool whole_group);

  void tell_turn(int64_t turn);
  void set_wants_turn(bool wants) { wants_turn_ = wants; }
  [[nodiscard]] bool is_busy() const { return !request_.is_kernel() || !has_started_ || wants_turn_; }

  [[nodiscard]] uint64_t number() const { return number_; }
  [[nodiscard]] const std::string& key() const { return key_; }  // Known to its caller alone.
  [[nodiscard]] Session& session() const { return session_; }
  [[nodiscard]] const config::ServerSpec& spec() const { return origin_.deployment->spec; }
  // Null until it is spawned.
  [[nodiscard]] const host::Child* child() const { return child_.get(); }
  [[nodiscard]] const std::string& program() const { return program_; }
  [[nodiscard]] Instant began() const { return began_; }

 private:
  void start_in(const host::SandboxResult& sandbox);
  Result<> spawn(std::optional<host::Fork> fork);
  void give_up(const std::string& reason);
  void report(const host::Outcome& outcome);

  uint64_t number_;
  std::string key_ = random_name(32);
  Session& session_;
  ProcessRequest request_;
  std::shared_ptr<control::Call> call_;
  Origin origin_;
  std::function<void()> ended_;
  Instant began_ = monotonic_now();
  std::string program_;
  std::shared_ptr<const host::Sandbox> sandbox_;
  std::unique_ptr<host::Child> child_;
  bool has_given_up_ = false;
  bool has_started_ = false;
  bool has_exited_ = false;  // Until then, its pid cannot be another's.
  bool wants_turn_ = false;
  std::optional<std::string> notice_;
  Lifetime lifetime_;
};

}  // namespace sidecard::supervisor
