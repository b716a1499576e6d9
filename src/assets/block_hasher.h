#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "assets/block.h"
#include "assets/sha256.h"
#include "base/result.h"

namespace sidecard::assets {

// Shrinks the window below, so that a job stays within this much memory. Call it before any hasher exists.
void fit_hashers_into(uint64_t memory);

// Hashes a file while its blocks arrive in any order. A block within a window ahead of the hash waits in
// memory; any other is read back from the file, so that one slow connection never holds up the rest.
class BlockHasher {
 public:
  // `stored` marks the whole blocks that are in the file already.
  BlockHasher(int file, std::vector<bool> stored);
  BlockHasher(const BlockHasher&) = delete;
  BlockHasher& operator=(const BlockHasher&) = delete;
  ~BlockHasher();

  // Waits until the block is within the window, but only while the hash is what holds things up.
  void wait_for_room(uint64_t index);
  // The block is in the file now. Only the last may be short.
  void offer(uint64_t index, Block block, uint64_t length);
  // Once every block has been offered.
  Result<std::string> finish(uint64_t size);

  [[nodiscard]] std::vector<bool> stored() const;

 private:
  [[nodiscard]] bool in_window(uint64_t index) const;
  void run(const std::stop_token& stop);
  Result<> hash_block(Block block, uint64_t length);

  int file_;
  Sha256 hash_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::condition_variable advanced_;
  std::vector<bool> stored_;
  std::map<uint64_t, Block> kept_;
  uint64_t next_ = 0;
  uint64_t size_ = UINT64_MAX;
  uint64_t idle_ticks_ = 0;
  std::optional<Error> error_;
  std::jthread thread_;
};

}  // namespace sidecard::assets
