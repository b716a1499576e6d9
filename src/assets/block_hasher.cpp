#include "assets/block_hasher.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/quantity.h"

namespace sidecard::assets {
namespace {

// All of a job's downloads share this many blocks: sixteen ranges in flight, and some to spare.
uint64_t most_kept_blocks = 160;
std::atomic<uint64_t> kept_blocks = 0;
std::atomic<uint64_t> live_hashers = 0;

constexpr Duration idle_tick = 50ms;

}  // namespace

void fit_hashers_into(uint64_t memory) {
  // The rest goes to the blocks that are filling, the sockets' buffers and the libraries.
  most_kept_blocks = std::clamp<uint64_t>(memory / 4 / block_size, 1, most_kept_blocks);
}

BlockHasher::BlockHasher(int file, std::vector<bool> stored) : file_(file), stored_(std::move(stored)) {
  ++live_hashers;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

BlockHasher::~BlockHasher() {
  thread_ = {};
  kept_blocks -= kept_.size();
  --live_hashers;
}

bool BlockHasher::in_window(uint64_t index) const {
  return index < next_ + std::max<uint64_t>(most_kept_blocks / live_hashers, 1);
}

void BlockHasher::wait_for_room(uint64_t index) {
  std::unique_lock lock(mutex_);
  advanced_.wait(lock,
                 [&, ticks = idle_ticks_] { return in_window(index) || idle_ticks_ > ticks || error_; });
}

void BlockHasher::offer(uint64_t index, Block block, uint64_t length) {
  const std::lock_guard lock(mutex_);
  if (index >= stored_.size()) stored_.resize(index + 1);
  stored_[index] = true;
  if (length < block_size) size_ = index * block_size + length;
  if (in_window(index) && kept_blocks < most_kept_blocks) {
    kept_.emplace(index, std::move(block));
    ++kept_blocks;
  }
  if (index == next_) arrived_.notify_one();
}

Result<std::string> BlockHasher::finish(uint64_t size) {
  std::unique_lock lock(mutex_);
  advanced_.wait(lock, [&] { return next_ >= blocks_in(size) || error_; });
  if (error_) return Failed(*error_);
  return hash_.finish();
}

std::vector<bool> BlockHasher::stored() const {
  const std::lock_guard lock(mutex_);
  return stored_;
}

void BlockHasher::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && !error_) {
    if (arrived_.wait_for(lock, stop, idle_tick,
                          [this] { return next_ < stored_.size() && stored_[next_]; })) {
      auto kept = kept_.extract(next_);
      if (kept) --kept_blocks;
      const uint64_t length = std::min(block_size, size_ - next_ * block_size);
      lock.unlock();
      const Result<> hashed = hash_block(kept ? std::move(kept.mapped()) : Block(), length);
      lock.lock();
      if (!hashed) error_ = hashed.error();
      ++next_;
    } else {
      ++idle_ticks_;
    }
    advanced_.notify_all();
  }
}

Result<> BlockHasher::hash_block(Block block, uint64_t length) {
  if (!block) {
    block = take_block();
    const ssize_t count = pread(file_, block.get(), block_size, static_cast<off_t>(next_ * block_size));
    if (count < static_cast<ssize_t>(length)) {
      return fail_with_code(count < 0 ? errno : EIO, "cannot read the download back");
    }
  }
  hash_.add({block.get(), length});
  return {};
}

}  // namespace sidecard::assets
