#include "config/cache_layout.h"

namespace sidecard::config {

std::optional<std::string> PathClaims::rival(const std::string& path) const {
  const std::string key = path + "/";
  const auto next = owners_.lower_bound(key);
  if (next != owners_.end() && next->first.starts_with(key)) return next->second;
  if (next != owners_.begin() && key.starts_with(std::prev(next)->first)) return std::prev(next)->second;
  return std::nullopt;
}

std::optional<std::string> PathClaims::claim(const std::string& path, std::string owner) {
  std::optional<std::string> other = rival(path);
  if (!other) owners_.emplace(path + "/", std::move(owner));
  return other;
}

}  // namespace sidecard::config
