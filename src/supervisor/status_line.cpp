#include "supervisor/status_line.h"

#include "base/text.h"
#include "supervisor/summary.h"
#include "supervisor/waiting.h"

namespace sidecard::supervisor {

std::string StatusLine::summary() const {
  std::string text = summarize(machine_, source_.awaits_tools(), monotonic_now());
  if (const auto& reload = reloads_.last(); reload && !reload->succeeded) text += "; last reload failed";
  if (systemd_is_silent(backend_)) text += "; systemd does not answer";
  if (progress_.empty()) return text;
  return machine_.phase() == lifecycle::Phase::provisioning ? "provisioning: " + progress_
                                                            : text + "; reloading: " + progress_;
}

void StatusLine::set_progress(std::string progress) {
  progress_ = std::move(progress);
  update();
}

void StatusLine::update() {
  if (notifier_.is_heard() && (summary() != summary_ || sessions_.count() != session_count_))
    update_with_memory();
}

void StatusLine::update_with_memory() {
  summary_ = summary();
  session_count_ = sessions_.count();
  if (const auto charged = backend_.server_meter().charged()) {
    memory_ = format_bytes(*charged);
  } else if (machine_.phase() == lifecycle::Phase::running && monotonic_now() >= next_slow_measurement_) {
    next_slow_measurement_ = monotonic_now() + 5s;
    defer([this] {
      source_.fetch([this](const Result<status::Server>& server) {
        if (!server) return;
        memory_ = format_bytes(server->memory_bytes) +
                  (server->memory_source == status::MemorySource::pss ? " PSS" : "");
        publish();
      });
    });
  }
  publish();
}

void StatusLine::publish() {
  const bool is_ready =
      server_state(machine_, source_.awaits_tools(), monotonic_now()) == status::ServerState::ready;
  std::string text = summary_;
  if (is_ready && !memory_.empty()) text += "; " + memory_;
  if (is_ready && session_count_ > 0) text += "; " + counted(session_count_, "session");
  const bool counts_down =
      std::ranges::any_of(machine_.services(), [now = monotonic_now()](const auto& service) {
        const lifecycle::State each = service.state(now);
        return each == lifecycle::State::starting || now < service.recovery.not_before ||
               each == lifecycle::State::unhealthy;
      });
  notifier_.status(text, counts_down);
}

}  // namespace sidecard::supervisor
