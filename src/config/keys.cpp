#include "config/keys.h"

#include <algorithm>

namespace sidecard::config {
namespace {

std::vector<std::string_view> names_in(Section section, Need least) {
  const auto names_of = [least](auto keys) {
    std::vector<std::string_view> names;
    for (const auto& key : keys) {
      if (key.need >= least) names.push_back(key.name);
    }
    return names;
  };
  if (section == Section::server) return names_of(server_keys());
  if (section == Section::sidecar) return names_of(sidecar_keys());
  return section == Section::warmup ? names_of(warmup_keys()) : names_of(asset_keys());
}

bool is_among(std::string_view name, const std::vector<std::string_view>& names) {
  return std::ranges::find(names, name) != names.end();
}

// In TOML a key belongs to the header above it, which is easy to overlook.
std::string_view proper_place(std::string_view key) {
  if (is_among(key, key_names(Section::server))) return "at the top of the file, above the first [header]";
  if (is_among(key, key_names(Section::sidecar))) return "directly under a [[sidecars]] header";
  if (is_among(key, key_names(Section::asset))) return "directly under an [[assets]] header";
  return {};
}

std::string advice_for(std::string_view key, std::string_view meant) {
  if (const std::string_view place = proper_place(key); !place.empty()) {
    return fmt::format("unknown key here; it belongs {}", place);
  }
  if (!meant.empty()) return fmt::format("unknown key; did you mean {}?", in_quotes(meant));
  return "unknown key; sidecard.toml(5) lists the keys";
}

}  // namespace

std::vector<std::string_view> key_names(Section section) {
  return names_in(section, Need::optional);
}

std::vector<std::string_view> required_key_names(Section section) {
  return names_in(section, Need::required);
}

void check_keys(const Field& table, Section section) {
  const auto* entries = table.value().as<Table>();
  if (entries == nullptr) return table.refuse_type("a table");
  Faults& faults = table.source().faults;
  const std::vector<std::string_view> known = key_names(section);
  std::vector<std::string_view> missing = required_key_names(section);
  for (const Entry& entry : *entries) {
    std::string_view meant = entry.key;
    if (!is_among(entry.key, known)) {
      meant = faults.nearest(entry.key, known);
      faults.add(entry.at, entry.key, advice_for(entry.key, meant));
    }
    std::erase(missing, meant);
  }
  for (const std::string_view name : missing) {
    faults.add(table.value().at, name, fmt::format("missing; add it to this table of {}", table.key()));
  }
}

std::vector<Field> tables_of(const Field& list, size_t limit) {
  const auto* items = list.value().as<List>();
  if (items == nullptr) {
    list.refuse_type(
        fmt::format("a list of tables, each under a [[{}]] header with two brackets", list.key()));
    return {};
  }
  if (items->size() > limit) {
    list.refuse("there are {}, and the limit is {}; spread them over several servers", items->size(), limit);
    return {};
  }
  return list.items();
}

void refuse_idle_key(const Field& table, std::string_view key, std::string_view why) {
  if (const auto field = table.find(key)) field->refuse("has no effect {}", why);
}

void Claims::claim(const std::optional<Field>& field, const std::string& what) {
  if (!field || !field->is_sound()) return;
  const auto [first, is_new] = lines_.emplace(what, field->value().at.line);
  if (!is_new) field->refuse("{} is already used on line {}; choose another", in_quotes(what), first->second);
}

}  // namespace sidecard::config
