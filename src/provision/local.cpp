#include "provision/local.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "provision/block.h"
#include "provision/disk.h"
#include "provision/sha256.h"

namespace sidecard::provision {
namespace {

// The page cache holds only a few of these at a time, however large the file.
constexpr off_t slice_size = off_t{16} << 20;

// Returns how much it found, which is less than a slice only at the end of the file.
Result<off_t> hash_slice(int file, const std::string& path, off_t start, Sha256& hash, Tally& tally) {
  const Block buffer = take_block();
  off_t done = 0;
  while (done < slice_size) {
    const ssize_t count =
        pread(file, buffer.get(), std::min<size_t>(block_size, slice_size - done), start + done);
    if (count < 0) return fail_errno("cannot read {}", path);
    if (count == 0) break;
    hash.add({buffer.get(), static_cast<size_t>(count)});
    tally.advance(count);
    done += count;
  }
  posix_fadvise(file, start, slice_size, POSIX_FADV_DONTNEED);
  return done;
}

Result<std::string> hash_file(const std::string& path, Tally& tally) {
  const Fd file = TRY(open_regular(path, O_RDONLY));
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  Sha256 hash;
  for (off_t at = 0; TRY(hash_slice(file.get(), path, at, hash, tally)) == slice_size;) at += slice_size;
  drop_cache(file.get());
  return hash.finish();
}

bool copy_slice(int from, int to) {
  for (off_t left = slice_size; left > 0;) {
    ssize_t count = copy_file_range(from, nullptr, to, nullptr, left, 0);
    // It refuses to copy between file systems of different kinds.
    if (count < 0) count = sendfile(to, from, nullptr, left);
    if (count <= 0) return count == 0;
    left -= count;
  }
  return true;
}

// The disk writes one slice while the next is copied and hashed.
bool write_behind(int file, off_t at) {
  if (at == 0) return true;
  if (sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE) < 0) return false;
  if (sync_file_range(file, at - slice_size, slice_size, SYNC_FILE_RANGE_WAIT_BEFORE) < 0) return false;
  posix_fadvise(file, at - slice_size, slice_size, POSIX_FADV_DONTNEED);
  return true;
}

Result<std::string> copy_file(const std::string& source, const std::string& target, mode_t mode,
                              Tally& tally) {
  const Fd from = TRY(open_regular(source, O_RDONLY));
  const Fd to(
      open(target.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, (mode & S_IXUSR) != 0 ? 0777 : 0666));
  if (!to) return fail_to_write(target);
  if (ioctl(to.get(), FICLONE, from.get()) == 0) return hash_file(target, tally);
  Sha256 hash;
  for (off_t at = 0, count = slice_size; count == slice_size; at += count) {
    if (!copy_slice(from.get(), to.get()) || !write_behind(to.get(), at)) return fail_to_write(target);
    count = TRY(hash_slice(from.get(), source, at, hash, tally));
  }
  drop_cache(from.get());
  return hash.finish();
}

using EntryDigest = std::function<Result<std::string>(const Tree::Entry&)>;

Result<std::string> combine_digests(const Tree& tree, Tally& tally, const EntryDigest& digest_of) {
  tally.done = 0;
  tally.total = tree.bytes();
  if (!tree.is_folder()) return digest_of(tree.entries.front());
  Sha256 hash;
  for (const Tree::Entry& entry : tree.entries) hash.add(entry.path + '\0' + TRY(digest_of(entry)) + '\0');
  return hash.finish();
}

}  // namespace

Result<std::string> hash_tree(const Tree& tree, Tally& tally) {
  return combine_digests(tree, tally, [&](const Tree::Entry& entry) -> Result<std::string> {
    return entry.is_folder() ? "" : hash_file(tree.root + entry.path, tally);
  });
}

Result<std::string> copy_tree(const Tree& tree, const std::string& target, Tally& tally) {
  std::string digest = TRY(combine_digests(tree, tally, [&](const Tree::Entry& entry) -> Result<std::string> {
    const std::string path = target + entry.path;
    if (!entry.is_folder()) return copy_file(tree.root + entry.path, path, entry.status.st_mode, tally);
    if (mkdir(path.c_str(), 0777) < 0) return fail_to_write(path);
    return "";
  }));
  if (TRY(list_tree(tree.root)).signature() != tree.signature()) {
    return Failed(Error{tree.root + " changed while it was being copied", 0, true});
  }
  if (tree.is_folder()) TRY(flush_tree(target));
  return digest;
}

bool can_reflink(const std::string& source, const std::string& folder) {
  struct statfs from{};
  struct statfs to{};
  return statfs(source.c_str(), &from) == 0 && statfs(folder.c_str(), &to) == 0 && from.f_type == to.f_type &&
         from.f_blocks == to.f_blocks && (to.f_type == BTRFS_SUPER_MAGIC || to.f_type == XFS_SUPER_MAGIC);
}

}  // namespace sidecard::provision
