#include "session/local_kernel.h"

namespace sidecard::session {

class LocalKernel::Place final : public Submission {
 public:
  Place(LocalKernel& kernel, std::shared_ptr<Entry> entry) : kernel_(kernel), entry_(std::move(entry)) {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() override { entry_->done = nullptr; }

  void cancel() override {
    if (is_running()) return kernel_.executor_.cancel();
    if (std::erase(kernel_.entries_, entry_) == 0) return;
    defer([entry = entry_] {
      if (const auto done = std::exchange(entry->done, nullptr))
        done({.description = entry->request.description, .error = cancelled_before_start});
    });
  }

  void peek(std::function<void(const Execution&)> done) override {
    done(is_running() ? kernel_.executor_.so_far() : Execution());
  }

 private:
  [[nodiscard]] bool is_running() const {
    return !kernel_.entries_.empty() && kernel_.entries_.front() == entry_;
  }

  LocalKernel& kernel_;
  std::shared_ptr<Entry> entry_;
};

std::unique_ptr<Submission> LocalKernel::submit(Request request, std::function<void(Execution)> done) {
  const auto entry = std::make_shared<Entry>(Entry{std::move(request), std::move(done)});
  entries_.push_back(entry);
  if (entries_.size() == 1) run_first();
  return std::make_unique<Place>(*this, entry);
}

void LocalKernel::run_first() {
  executor_.execute(std::move(entries_.front()->request), [this](Execution execution) {
    const auto done = std::exchange(entries_.front()->done, nullptr);
    entries_.pop_front();
    if (!entries_.empty()) run_first();
    if (done) done(std::move(execution));
  });
}

}  // namespace sidecard::session
