#include "assets/block_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "base/disk.h"

namespace sidecard::assets {

BlockWriter::BlockWriter(Fd file, std::string path, std::optional<uint64_t> size, std::vector<bool> stored)
    : file_(std::move(file)), path_(std::move(path)) {
  if (size && is_small_file(*size)) {
    small_hash_.emplace();
    return;
  }
  // Where a file system refuses this, pages are dropped after each sync instead.
  fcntl(file_.get(), F_SETFL, O_DIRECT);
  hasher_.emplace(file_.get(), std::move(stored));
}

BlockWriter::~BlockWriter() {
  if (hasher_) drop_cache(file_.get());
}

void BlockWriter::wait_for_room(uint64_t index) {
  if (hasher_) hasher_->wait_for_room(index);
}

Result<> BlockWriter::append(std::string_view bytes) {
  small_hash_->add(bytes);
  if (!write_all(file_.get(), bytes)) return fail_to_write(path_);
  return {};
}

Result<> BlockWriter::put(uint64_t index, Block block, uint64_t length) {
  if (is_small()) return append({block.get(), length});
  // finish() cuts off the padding that direct I/O needs.
  constexpr uint64_t alignment = 4096;
  const uint64_t padded = (length + alignment - 1) / alignment * alignment;
  std::memset(block.get() + length, 0, padded - length);
  for (uint64_t written = 0; written < padded;) {
    const ssize_t count = pwrite(file_.get(), block.get() + written, padded - written,
                                 static_cast<off_t>(index * block_size + written));
    if (count < 0) return fail_to_write(path_);
    written += count;
  }
  hasher_->offer(index, std::move(block), length);
  return {};
}

bool BlockWriter::sync() {
  if (sync_errno_ == 0 && fdatasync(file_.get()) < 0) sync_errno_ = errno;  // The kernel tells only once.
  drop_cache(file_.get());
  return sync_errno_ == 0;
}

Result<std::string> BlockWriter::finish(uint64_t size) {
  if (is_small()) return small_hash_->finish();
  errno = sync_errno_;
  // The sync runs while the hash catches up.
  if (errno != 0 || ftruncate(file_.get(), static_cast<off_t>(size)) < 0 || fsync(file_.get()) < 0) {
    return fail_to_write(path_);
  }
  return hasher_->finish(size);
}

Result<> reserve_blocks(const Fd& file, const std::string& path, uint64_t size) {
  if (size > block_size && fallocate(file.get(), 0, 0, static_cast<off_t>(size)) < 0 && errno != EOPNOTSUPP) {
    return fail_to_write(path);
  }
  return {};
}

}  // namespace sidecard::assets
