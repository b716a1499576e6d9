#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace sidecard::config {

struct Imported {
  std::string toml;
  std::vector<std::string> notes;  // What its reader still has to do.
};

// Turns the output of agora-workbench's ServerConfig.model_dump_json() into a configuration that behaves
// the same. `command` is the hosted server, which the JSON does not name; it may be empty.
Result<Imported> import_workbench_json(std::string_view json, const std::vector<std::string>& command);

}  // namespace sidecard::config
