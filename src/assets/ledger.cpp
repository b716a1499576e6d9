#include "assets/ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include "assets/source.h"
#include "base/disk.h"
#include "base/files.h"
#include "base/text.h"
#include "config/cache_layout.h"

namespace sidecard::assets {
namespace {

constexpr std::string_view ledger_header = "sidecard assets 1\n";
constexpr size_t ledger_limit = size_t{64} << 20;
constexpr std::string_view empty_field = "-";

// The destination comes last, and holds no line break once it is printable.
std::string record_line(const std::string& key, const Record& record) {
  const auto field = [](std::string_view text) { return text.empty() ? empty_field : text; };
  return fmt::format("{} {} {} {} {} {}\n", record.digest, field(record.signature), record.source,
                     field(record.original), record.fetched ? "fetched" : "found", key);
}

std::string take_field(std::string_view& line) {
  const std::string_view field = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(field.size() + 1, line.size()));
  return std::string(field == empty_field ? "" : field);
}

Result<std::string> read_ledger(const std::string& path) {
  return read_all(TRY(open_regular(path, O_RDONLY | O_NOFOLLOW)).get(), ledger_limit);
}

}  // namespace

bool Record::satisfies(const config::AssetSpec& asset, const std::string& original_now) const {
  if (asset.checksum) return digest == *asset.checksum;
  return source == source_identity(asset) && (original_now.empty() || original == original_now);
}

Ledger::Ledger(const std::string& cache_dir)
    : path_(fmt::format("{}/{}/.assets", cache_dir, config::state_folder_name)) {
  const std::string content = read_ledger(path_).value_or("");
  if (!content.starts_with(ledger_header)) return;
  const std::string_view whole_lines = std::string_view(content).substr(0, content.rfind('\n') + 1);
  for (std::string_view line : split(whole_lines.substr(ledger_header.size()), '\n')) {
    Record record{take_field(line), take_field(line), take_field(line), take_field(line),
                  take_field(line) == "fetched"};
    if (!line.empty()) records_[std::string(line)] = std::move(record);
  }
}

std::optional<Record> Ledger::find(const std::string& destination) const {
  const auto found = records_.find(printable(destination));
  return found == records_.end() ? std::nullopt : std::optional(found->second);
}

Result<> Ledger::open_for_writing() {
  std::string content(ledger_header);
  for (const auto& [key, record] : records_) content += record_line(key, record);
  TRY(replace_file(path_, content, 0644, records_.empty() ? Durability::cached : Durability::synced));
  file_ = Fd(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file_) return fail_to_write(path_);
  return {};
}

Result<> Ledger::add(const std::string& destination, const Record& record) const {
  if (!write_all(file_.get(), record_line(printable(destination), record))) return fail_to_write(path_);
  return {};
}

Result<> Ledger::sync() const {
  if (fsync(file_.get()) < 0) return fail_to_write(path_);
  return flush({parent_of(path_)});
}

}  // namespace sidecard::assets
