#include "assets/asset_task.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "assets/download.h"
#include "assets/local.h"
#include "assets/part_file.h"
#include "base/disk.h"

namespace sidecard::assets {
namespace {

bool lies_within(const std::string& path, const Tree& tree) {
  if (path == "/") return false;
  struct stat folder{};
  const auto is_that_folder = [&](const Tree::Entry& entry) {
    return entry.status.st_dev == folder.st_dev && entry.status.st_ino == folder.st_ino;
  };
  return (stat(parent_of(path).c_str(), &folder) == 0 && std::ranges::any_of(tree.entries, is_that_folder)) ||
         lies_within(parent_of(path), tree);
}

// A plain rename cannot replace a folder that has content.
Result<> move_into_place(const std::string& draft, const std::string& path) {
  if (rename(draft.c_str(), path.c_str()) == 0) return {};
  if (errno != ENOTEMPTY && errno != EEXIST && errno != EISDIR && errno != ENOTDIR)
    return fail_to_write(path);
  if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) {
    return remove_tree(draft);
  }
  // NFS cannot exchange, so there the destination is missing for a moment.
  const std::string aside = draft + "-old";
  TRY(remove_tree(aside));
  if (rename(path.c_str(), aside.c_str()) < 0 || rename(draft.c_str(), path.c_str()) < 0) {
    return fail_to_write(path);
  }
  return remove_tree(aside);
}

}  // namespace

Result<> AssetTask::check() {
  tally_.phase = Tally::Phase::checking;
  if (is_local(asset_.spec)) list_original();
  if (access(asset_.path.c_str(), F_OK) == 0) TRY(examine());
  if (present_ && present_->satisfies(asset_.spec, original_signature_)) return settle(*present_);
  if (!context_.order.may_fetch) return settle_without_fetching();
  if (context_.read_only) return Failed(*context_.read_only);
  if (!original_) return Failed(original_.error());
  tally_.done = 0;
  tally_.total = is_local(asset_.spec) ? original_->bytes() : asset_.spec.size_hint_mb.value_or(0) << 20;
  tally_.phase = Tally::Phase::waiting;
  return {};
}

// A source that is gone matters only if there is no good copy of it.
void AssetTask::list_original() {
  original_ = list_tree(asset_.spec.source);
  if (original_) {
    original_signature_ = original_->signature();
  } else if (original_.error().code == EACCES) {
    original_.error().message += fmt::format("; let the user {} read it", own_user());
  }
}

Result<> AssetTask::examine() {
  const Tree present = TRY(list_tree(asset_.path));
  const std::optional<Record> known = context_.ledger.find(asset_.spec.destination);
  const bool unchanged = known && known->signature == present.signature() && !context_.order.verify;
  const std::string digest = unchanged ? known->digest : TRY(hash_tree(present, tally_));
  const bool was_fetched = known && known->fetched && !(present.is_folder() && was_a_file(*known));
  holds_foreign_files_ = present.is_folder() && present.entries.size() > 1 && !was_fetched;
  if (known && known->digest == digest) {
    present_ = known;
  } else {
    present_ = record_for(digest, false);
    // Without a checksum, a file that someone else put there is taken at their word, unless its source
    // is at hand to compare.
    const bool trusted = !was_fetched && (is_local(asset_.spec) ? !original_ : !present.is_folder());
    if (!trusted) present_->source = fingerprint("");
    if (trusted && !asset_.spec.checksum) {
      context_.report({.note = fmt::format("asset {}: using the {} that is there; delete it to fetch it anew",
                                           asset_.spec.name, asset_.path)});
    }
    if (was_fetched && !present_->satisfies(asset_.spec, original_signature_)) {
      context_.report({.warning = fmt::format("asset {}: {} has changed since it was fetched",
                                              asset_.spec.name, asset_.path)});
    }
  }
  present_->signature = present.signature();
  return {};
}

// Records do not say so, but only a local folder gives a folder.
bool AssetTask::was_a_file(const Record& record) const {
  return record.original.empty() || (record.original == original_signature_ && !original_->is_folder());
}

Result<> AssetTask::settle_without_fetching() {
  constexpr const char* advice = "and auto_provision is false; fetch it with `sidecard warm`";
  if (!present_) return fail("{} is missing, {}", asset_.path, advice);
  if (asset_.spec.checksum) return fail("{}, {}", mismatch(asset_.path, present_->digest), advice);
  context_.report({.warning = fmt::format("asset {} differs from its source, {}", asset_.spec.name, advice)});
  digest_ = present_->digest;
  tally_.phase = Tally::Phase::finished;
  return {};
}

uint64_t AssetTask::space_needed() const {
  if (is_small_file(tally_.total)) return tally_.total;
  struct stat draft{};
  const uint64_t taken = stat(draft_path(asset_.path).c_str(), &draft) == 0 ? draft.st_blocks * 512 : 0;
  const bool may_share = is_local(asset_.spec) && can_reflink(asset_.spec.source, parent_of(asset_.path));
  return may_share ? 0 : tally_.total - std::min<uint64_t>(taken, tally_.total);
}

Result<> AssetTask::fetch(Network& network) {
  tally_.phase = Tally::Phase::fetching;
  const std::string draft = draft_path(asset_.path);
  const auto refuse_folder = [&] {
    return fail("{} is a folder that sidecard did not fill; move it away, or choose another destination",
                asset_.path);
  };
  if (holds_foreign_files_ && !is_local(asset_.spec)) return refuse_folder();
  Result<std::string> digest =
      is_local(asset_.spec) ? copy_original(draft) : download_asset(asset_, network, tally_, context_.report);
  if (!digest && can_resume(draft)) return Failed(digest.error());
  Result<> outcome;
  if (!digest) {
    outcome = Failed(digest.error());
  } else if (asset_.spec.checksum && *asset_.spec.checksum != *digest) {
    outcome = fail("{}; nothing was replaced", mismatch("the source", *digest));
  } else if (present_ && present_->digest == *digest) {
    Record record = record_for(*digest, !holds_foreign_files_);
    record.signature = present_->signature;
    outcome = settle(std::move(record));
  } else if (holds_foreign_files_) {
    outcome = refuse_folder();
  } else {
    draft_digest_ = *digest;
    tally_.phase = Tally::Phase::finished;
    return {};
  }
  TRY(discard_draft(draft));
  return outcome;
}

Result<std::string> AssetTask::copy_original(const std::string& draft) {
  const std::string& source = asset_.spec.source;
  if (original_->is_folder() && asset_.spec.checksum) {
    return fail("{} is a folder, and a checksum is that of one file; remove the checksum", source);
  }
  if (lies_within(asset_.path, *original_)) {
    return fail("{} holds its own destination; choose a source outside the cache folder", source);
  }
  TRY(discard_draft(draft));
  return copy_tree(*original_, draft, tally_);
}

// The first record has no signature. If we die before the second, the next run hashes what it finds there
// and knows it for the old content or the new.
Result<> AssetTask::install() {
  Record record = record_for(draft_digest_, true);
  TRY(context_.ledger.add(asset_.spec.destination, record));
  TRY(move_into_place(draft_path(asset_.path), asset_.path));
  record.signature = TRY(list_tree(asset_.path)).signature();
  return settle(std::move(record));
}

Result<> AssetTask::settle(Record record) {
  if (!context_.read_only) TRY(context_.ledger.add(asset_.spec.destination, record));
  digest_ = std::move(record.digest);
  tally_.total = tally_.done.load();
  tally_.phase = Tally::Phase::finished;
  return {};
}

Record AssetTask::record_for(std::string digest, bool fetched) const {
  return {std::move(digest), "", source_identity(asset_.spec), original_signature_, fetched};
}

std::string AssetTask::mismatch(const std::string& subject, const std::string& digest) const {
  return fmt::format("checksum mismatch: expected {}, but {} has {}", *asset_.spec.checksum, subject, digest);
}

}  // namespace sidecard::assets
