#pragma once

#include <optional>
#include <string>

#include "assets/block_hasher.h"
#include "base/fd.h"

namespace sidecard::assets {

// Such a file goes through the page cache, where many can be written out together.
constexpr bool is_small_file(uint64_t size) {
  return size < block_size;
}

// Writes and hashes a file whose blocks arrive in any order. Unless the file is small, they bypass the page
// cache.
class BlockWriter {
 public:
  // `file` is open for reading and writing. `stored` marks the whole blocks that it holds already.
  BlockWriter(Fd file, std::string path, std::optional<uint64_t> size, std::vector<bool> stored = {});
  BlockWriter(const BlockWriter&) = delete;
  BlockWriter& operator=(const BlockWriter&) = delete;
  ~BlockWriter();

  // From any thread.
  void wait_for_room(uint64_t index);
  Result<> put(uint64_t index, Block block, uint64_t length);

  // A small file also takes its bytes as they come, in order.
  [[nodiscard]] bool is_small() const { return small_hash_.has_value(); }
  Result<> append(std::string_view bytes);

  // For a file that is not small. If sync() succeeds, what stored() returned before it is durable.
  [[nodiscard]] std::vector<bool> stored() const { return hasher_->stored(); }
  bool sync();

  // Returns the SHA-256. The file is durable then, unless it is small.
  Result<std::string> finish(uint64_t size);

 private:
  Fd file_;
  std::string path_;
  int sync_errno_ = 0;
  std::optional<Sha256> small_hash_;  // A small file has this in place of the hasher and its thread.
  std::optional<BlockHasher> hasher_;
};

// Takes the room for a file of several blocks, so that they lie in order and cannot run out of it.
Result<> reserve_blocks(const Fd& file, const std::string& path, uint64_t size);

}  // namespace sidecard::assets
