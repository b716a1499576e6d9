#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "assets/asset_task.h"

namespace sidecard::assets {

// Makes drafts durable and puts them in place. A sync for each small file would take longer than its
// download, so those wait a moment and share one.
class Installer {
 public:
  Installer();

  // From any thread. The error may be that of an earlier task.
  Result<> add(AssetTask& task);
  Result<> finish();

 private:
  void install_batches(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::vector<AssetTask*> waiting_;
  Result<> outcome_;
  std::jthread thread_;
};

}  // namespace sidecard::assets
