#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace sidecard::assets {

// Sixteen hex digits that tell accidental changes apart. Unlike SHA-256, it needs no library.
std::string fingerprint(std::string_view text);

// A file, or a folder and all below it, with links followed.
struct Tree {
  struct Entry {
    std::string path;  // To append to the root's: empty for the root itself, otherwise "/a/b".
    struct stat status{};

    [[nodiscard]] bool is_folder() const { return S_ISDIR(status.st_mode); }
  };

  std::string root;
  std::vector<Entry> entries;  // Sorted, and a folder comes before what it holds.

  [[nodiscard]] bool is_folder() const { return entries.front().is_folder(); }
  [[nodiscard]] uint64_t bytes() const;
  // Changes when any file is added, removed or written, even if its size and mtime are put back.
  [[nodiscard]] std::string signature() const;
};

// Each entry below the root takes one from `budget`, and running out is an error with the code E2BIG.
Result<Tree> list_tree(const std::string& root, size_t& budget);
Result<Tree> list_tree(const std::string& root);

// Of a tree that cannot be listed, one that no record has.
std::string signature_of(const std::string& root);

}  // namespace sidecard::assets
