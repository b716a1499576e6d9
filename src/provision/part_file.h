#pragma once

#include <optional>
#include <string>
#include <thread>

#include "base/fd.h"
#include "provision/block_hasher.h"

namespace sidecard::provision {

// Where content grows until it is whole and verified: hidden, and next to its destination, since a rename
// cannot cross file systems.
std::string draft_path(const std::string& destination);

// Such a file goes through the page cache, where many can be written out together.
constexpr bool is_small_file(uint64_t size) {
  return size < block_size;
}

bool can_resume(const std::string& draft);

// Removes the draft and what is known about it.
Result<> discard_draft(const std::string& draft);

// The draft of a download. Blocks bypass the page cache. A map beside the draft says which of them are
// surely on the disk, and is all that a later run needs in order to resume.
class PartFile {
 public:
  explicit PartFile(std::string path);
  PartFile(const PartFile&) = delete;
  PartFile& operator=(const PartFile&) = delete;
  ~PartFile();

  // The first block that an earlier run left to do.
  [[nodiscard]] uint64_t first_gap() const;

  // Keeps what an earlier run stored of the same `version`; an empty one is never resumed. Returns the
  // blocks that are there.
  Result<std::vector<bool>> begin(std::optional<uint64_t> size, const std::string& version);

  // From any thread.
  void wait_for_room(uint64_t index);
  Result<> put(uint64_t index, Block block, uint64_t length);

  // Returns the SHA-256.
  Result<std::string> finish(uint64_t size);

 private:
  Result<> open_draft(bool resume, std::optional<uint64_t> size);
  Result<> keep_map(const std::string& header);
  void checkpoint();

  std::string path_;
  std::string earlier_header_;
  std::vector<bool> mapped_;  // As the map on the disk has it.
  Fd file_;
  Fd map_;
  size_t map_offset_ = 0;
  int sync_errno_ = 0;
  std::optional<Sha256> small_hash_;  // A small file has this in place of the hasher and its thread.
  std::optional<BlockHasher> hasher_;
  std::jthread checkpointer_;
};

}  // namespace sidecard::provision
