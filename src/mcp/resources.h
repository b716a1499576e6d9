#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.h"

// The files in sessions' folders, as MCP resources.
namespace sidecard::mcp {

struct Account;

// "/sessions/ID/files/NAME", as the gateway serves it.
std::string file_path(const std::string& session_id, const std::string& name);
std::string resource_uri(const std::string& session_id, const std::string& name);

struct FileAddress {
  std::string session_id;
  std::string name;
};

std::optional<FileAddress> read_resource_uri(std::string_view uri);

// The artifacts of the results that are still kept.
Json list_resources(const Account& account);
Json list_resource_templates();

}  // namespace sidecard::mcp
