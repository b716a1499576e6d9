#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/fd.h"

namespace sidecard {

Result<std::string> read_file(const std::string& path, size_t limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return fail_errno("cannot read {}", path);
  auto content = read_all(file.get(), limit);
  if (!content) return fail_with_code(content.error().code, "cannot read " + path);
  return content;
}

Result<> replace_file(const std::string& path, std::string_view content, mode_t mode, Durability durability) {
  std::string draft = path + ".XXXXXX";
  const Fd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return fail_errno("cannot write {}", path);
  if (write_all(file.get(), content) && fchmod(file.get(), mode) == 0 &&
      (durability == Durability::cached || fsync(file.get()) == 0) &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return {};
  }
  auto failed = fail_errno("cannot write {}", path);
  unlink(draft.c_str());
  return failed;
}

}  // namespace sidecard
