#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "config/field.h"

// Each kind of table in a configuration is read from a list of its keys. Tests hold the same lists against
// the schema and the manual.
namespace sidecard::config {

enum class Section { server, sidecar, warmup, asset };

enum class Need { optional, required };

template <typename Spec>
struct Key {
  std::string_view name;
  void (*read)(const Field&, Spec&);
  Need need = Need::optional;
};

std::span<const Key<ServerSpec>> server_keys();
std::span<const Key<SidecarSpec>> sidecar_keys();
std::span<const Key<Warmup>> warmup_keys();
std::span<const Key<AssetSpec>> asset_keys();

std::vector<std::string_view> key_names(Section section);
std::vector<std::string_view> required_key_names(Section section);

// Refuses unknown keys, and reports the required ones that are missing.
void check_keys(const Field& table, Section section);

// Reads in the order of `keys`, so a key can rely on those above it.
template <typename Spec>
void read_table(const Field& table, Section section, std::span<const Key<Spec>> keys, Spec& spec) {
  check_keys(table, section);
  for (const Key<Spec>& key : keys) {
    if (const auto field = table.find(key.name)) key.read(*field, spec);
  }
}

// The tables of a [[list]]. More than `limit` of them are refused unread.
std::vector<Field> tables_of(const Field& list, size_t limit);

// Refuses `key`, if the table has it, because it "has no effect `why`".
void refuse_idle_key(const Field& table, std::string_view key, std::string_view why);

// Refuses the second use of a name, port or variable.
class Claims {
 public:
  void claim(const std::optional<Field>& field, const std::string& what);

 private:
  std::map<std::string, unsigned> lines_;
};

}  // namespace sidecard::config
