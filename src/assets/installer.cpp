#include "assets/installer.h"

#include "assets/part_file.h"
#include "base/disk.h"

namespace sidecard::assets {
namespace {

// A batch begins when it is full or has waited this long, and is written out while the next one arrives.
constexpr size_t full_batch = 128;
constexpr Duration longest_batch_wait = 250ms;

Result<> install_all(const std::vector<AssetTask*>& tasks) {
  std::vector<std::string> drafts;
  for (const AssetTask* task : tasks) drafts.push_back(draft_path(task->asset().path));
  TRY(flush(drafts));
  for (AssetTask* task : tasks) TRY(task->install());
  return {};
}

}  // namespace

Installer::Installer() : thread_([this](const std::stop_token& stop) { install_batches(stop); }) {}

Result<> Installer::add(AssetTask& task) {
  if (!is_small_file(task.size())) return install_all({&task});
  const std::lock_guard lock(mutex_);
  waiting_.push_back(&task);
  if (waiting_.size() == full_batch) filled_.notify_one();
  return outcome_;
}

Result<> Installer::finish() {
  thread_ = {};
  return outcome_;
}

void Installer::install_batches(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (outcome_ && !(stop.stop_requested() && waiting_.empty())) {
    filled_.wait_for(lock, stop, longest_batch_wait, [this] { return waiting_.size() >= full_batch; });
    const std::vector<AssetTask*> batch = std::exchange(waiting_, {});
    lock.unlock();
    const Result<> installed = install_all(batch);
    lock.lock();
    outcome_ = installed;
  }
}

}  // namespace sidecard::assets
