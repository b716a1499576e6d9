#pragma once

#include <optional>
#include <string>

#include "supervisor/notifier.h"
#include "supervisor/status.h"

namespace sidecard::supervisor {

// Keeps STATUS= up to date: "2/2 ready; 8.5G; 3 sessions".
class StatusLine {
 public:
  StatusLine(const lifecycle::Machine& machine, const Reloads& reloads, const host::Backend& backend,
             const Sessions& sessions, StatusSource& source, Notifier& notifier)
      : machine_(machine),
        reloads_(reloads),
        backend_(backend),
        sessions_(sessions),
        source_(source),
        notifier_(notifier) {}

  // What provisioning is doing; empty when it is done.
  void set_progress(std::string progress);
  // After anything may have changed. The memory is measured again only if something else has.
  void update();
  void update_with_memory();

  // Without the memory and the sessions.
  [[nodiscard]] std::string summary() const;

 private:
  void publish();

  const lifecycle::Machine& machine_;
  const Reloads& reloads_;
  const host::Backend& backend_;
  const Sessions& sessions_;
  StatusSource& source_;
  Notifier& notifier_;
  std::string progress_;
  std::string summary_;
  size_t session_count_ = 0;
  std::string memory_;
  Instant next_slow_measurement_{};
};

}  // namespace sidecard::supervisor
