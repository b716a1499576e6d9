#pragma once

#include <map>
#include <optional>
#include <string>

namespace sidecard::config {

// What sidecard keeps for itself in a server's cache folder, beside the assets and the environment.
inline constexpr const char* state_folder_name = ".sidecard";

// Paths of which none may be another or lie below another.
class PathClaims {
 public:
  // Who has this path, one above it or one below it.
  [[nodiscard]] std::optional<std::string> rival(const std::string& path) const;
  // Returns the rival instead, if there is one.
  std::optional<std::string> claim(const std::string& path, std::string owner);

 private:
  // With a slash at the end of each path, all that is inside a folder sorts directly after it.
  std::map<std::string, std::string> owners_;
};

}  // namespace sidecard::config
