#include "assets/asset_task.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "assets/download.h"
#include "assets/local.h"
#include "assets/part_file.h"
#include "assets/versions.h"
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

}  // namespace

Result<> AssetTask::check() {
  tally_.phase = Tally::Phase::checking;
  if (is_local(asset_.spec)) list_original();
  if (access(asset_.path.c_str(), F_OK) == 0) TRY(examine());
  if (present_ && present_->satisfies(asset_.spec, original_signature_))
    return settle(destination(), *present_);
  if (!holds_foreign_files_ && TRY(take_spare())) return {};
  if (!context_.order.may_fetch) return settle_without_fetching();
  if (!original_) return Failed(original_.error());
  if (context_.order.only_looks) return foresee();
  if (context_.read_only) return Failed(*context_.read_only);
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
  const std::optional<Record> known = context_.ledger.find(destination());
  const bool unchanged = known && known->signature == present.signature() && !context_.order.verify;
  const std::string digest = unchanged ? known->digest : TRY(hash_tree(present, tally_));
  const bool was_fetched = known && known->fetched && !(present.is_folder() && was_a_file(*known));
  holds_foreign_files_ = present.is_folder() && present.entries.size() > 1 && !was_fetched;
  if (known && known->digest == digest) {
    present_ = known;
  } else {
    present_ = record_for(digest, was_fetched);
    if (was_fetched) present_->original = known->original;
    // Without a checksum, a file that someone else put there is taken at their word, unless its source
    // is at hand to compare.
    const bool trusted = !was_fetched && (is_local(asset_.spec) ? !original_ : !present.is_folder());
    if (!trusted) present_->source = unknown_source();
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
  // If it has to make way, its record goes with it.
  const bool is_news = !known || known->signature != present_->signature || known->digest != digest;
  return is_news && !context_.read_only ? context_.ledger.add(destination(), *present_) : Result<>();
}

// Records do not say so, but only a local folder gives a folder.
bool AssetTask::was_a_file(const Record& record) const {
  return record.original.empty() || (record.original == original_signature_ && !original_->is_folder());
}

// Returns whether one will do.
Result<bool> AssetTask::take_spare() {
  using Standing = Record::Standing;
  const std::optional<Record> last = context_.ledger.find(destination());
  // Deleting a file asks for what its source serves now, not for what that served before.
  const bool wants_fresh =
      !asset_.spec.checksum && !is_local(asset_.spec) && last && last->source == source_identity(asset_.spec);
  for (auto& [place, record] : context_.ledger.spares_of(asset_.spec.destination)) {
    if (!record.satisfies(asset_.spec, original_signature_) ||
        (wants_fresh && record.standing != Standing::prepared))
      continue;
    const Result<Tree> spare = list_tree(spare_path(asset_.path, place.spare));
    if (!spare) continue;
    const bool unchanged = spare->signature() == record.signature && !context_.order.verify;
    if (!unchanged && TRY(hash_tree(*spare, tally_)) != record.digest) continue;
    record.signature = spare->signature();
    if (record.standing == Standing::rejected) record.standing = Standing::prepared;
    TRY(settle(place, record));
    return true;
  }
  return false;
}

Result<> AssetTask::foresee() {
  std::string digest = asset_.spec.checksum.value_or("");
  if (digest.empty() && is_local(asset_.spec)) digest = TRY(hash_tree(*original_, tally_));
  const bool stays = present_ && present_->digest == digest;
  settle_unrecorded({asset_.spec.destination, stays ? "" : "0"}, std::move(digest));
  return {};
}

Result<> AssetTask::settle_without_fetching() {
  constexpr const char* advice = "and auto_provision is false; fetch it with `sidecard warm`";
  if (!present_) return fail("{} is missing, {}", asset_.path, advice);
  if (asset_.spec.checksum) return fail("{}, {}", mismatch(asset_.path, present_->digest), advice);
  context_.report({.warning = fmt::format("asset {} differs from its source, {}", asset_.spec.name, advice)});
  settle_unrecorded(destination(), present_->digest);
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
    TRY(reject_draft(*digest));
  } else if (present_ && present_->digest == *digest) {
    Record record = record_for(*digest, !holds_foreign_files_);
    record.signature = present_->signature;
    outcome = settle(destination(), std::move(record));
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

Result<> AssetTask::install() {
  Record record = record_for(draft_digest_, true);
  if (present_ || !context_.order.fills_vacancies) record.standing = Record::Standing::prepared;
  settle_unrecorded(TRY(store_draft(std::move(record))), draft_digest_);
  return {};
}

// It may be the checksum that is wrong, and then the corrected one finds this.
Result<> AssetTask::reject_draft(const std::string& digest) {
  if (is_local(asset_.spec) || (present_ && present_->digest == digest)) return {};
  Record record = record_for(digest, true);
  record.standing = Record::Standing::rejected;
  TRY(flush({draft_path(asset_.path)}));
  TRY(store_draft(std::move(record)));
  return {};
}

// The first record has no signature. If we die before the second, the next run hashes what it finds there.
Result<Place> AssetTask::store_draft(Record record) {
  const Ledger& ledger = context_.ledger;
  for (const auto& [spare, earlier] : ledger.spares_of(asset_.spec.destination)) {
    if (earlier.source != record.source || earlier.standing == Record::Standing::replaced) continue;
    // Only the latest try at a source is kept, unless a reload has put an earlier one to use meanwhile.
    const Fd lock = TRY(lock_versions(context_.order.cache_dir));
    if (signature_of(spare_path(asset_.path, spare.spare)) == earlier.signature)
      TRY(discard_spare(ledger, spare, asset_.path));
  }
  Place place = destination();
  if (record.standing != Record::Standing::in_place) place.spare = std::to_string(wall_clock_usec());
  const std::string path = place.spare.empty() ? asset_.path : spare_path(asset_.path, place.spare);
  TRY(ledger.add(place, record));
  if (rename(draft_path(asset_.path).c_str(), path.c_str()) < 0) return fail_to_write(path);
  record.signature = TRY(list_tree(path)).signature();
  TRY(ledger.add(place, record));
  return place;
}

Result<> AssetTask::settle(Place place, Record record) {
  if (!context_.read_only) TRY(context_.ledger.add(place, record));
  settle_unrecorded(std::move(place), std::move(record.digest));
  return {};
}

void AssetTask::settle_unrecorded(Place place, std::string digest) {
  settled_ = true;
  place_ = std::move(place);
  digest_ = std::move(digest);
  tally_.total = tally_.done.load();
  tally_.phase = Tally::Phase::finished;
}

Record AssetTask::record_for(std::string digest, bool fetched) const {
  return {std::move(digest),    "",      source_identity(asset_.spec),
          original_signature_,  fetched, Record::Standing::in_place,
          context_.order.server};
}

std::string AssetTask::mismatch(const std::string& subject, const std::string& digest) const {
  return fmt::format("checksum mismatch: expected {}, but {} has {}", *asset_.spec.checksum, subject, digest);
}

}  // namespace sidecard::assets
