#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "assets/tree.h"
#include "base/fd.h"
#include "config/specs.h"

namespace sidecard::assets {

// What is known about the content at a destination.
struct Record {
  std::string digest;     // Its SHA-256.
  std::string signature;  // The digest holds while Tree::signature() is still this.
  std::string source;     // A fingerprint of where it came from, without any secret.
  std::string original;   // The signature of a local source when it was copied.
  bool fetched = false;   // Otherwise someone else put it there.

  // Whether this content is what the asset asks for. `original_now` is empty if the source is remote or gone.
  [[nodiscard]] bool satisfies(const config::AssetSpec& asset, const std::string& original_now) const;
};

// The records of one cache folder: a file of lines in which the last about a destination counts. Losing one
// costs a hash or a download, never a wrong file.
class Ledger {
 public:
  // Never blocks. A ledger that is missing or unreadable is an empty one.
  explicit Ledger(const std::string& cache_dir);

  [[nodiscard]] std::optional<Record> find(const std::string& destination) const;

  // Compacts the file and opens it for add(). Only for the holder of the cache folder's lock.
  Result<> open_for_writing();
  // From any thread. It does not change what find() answers.
  [[nodiscard]] Result<> add(const std::string& destination, const Record& record) const;
  [[nodiscard]] Result<> sync() const;

 private:
  std::string path_;
  std::unordered_map<std::string, Record> records_;
  Fd file_;
};

}  // namespace sidecard::assets
