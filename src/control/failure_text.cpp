#include "control/failure_text.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"

namespace sidecard::control {

std::string failure_details(const Json& failure) {
  std::string text;
  const auto add = [&text](std::string_view label, std::string_view value) {
    text += fmt::format("\n  {}: {}", label, printable(value));
  };
  const auto has = [&failure](const char* field) { return !failure.value(field, Json()).is_null(); };
  add("reason", failure.value("reason", ""));
  std::vector<std::string> memory;
  for (const auto& [field, label] :
       {std::pair("memory_peak_bytes", "peak at least"), std::pair("memory_limit_bytes", "memory_max"),
        std::pair("server_memory_limit_bytes", "the server's memory_max")}) {
    if (has(field)) memory.push_back(fmt::format("{} {}", label, format_bytes(failure[field])));
  }
  if (!memory.empty()) add("memory", join(memory, ", "));
  if (has("last_probe")) add("last probe", failure.value("last_probe", ""));
  if (has("listens_on"))
    add("listens on", failure["listens_on"].empty() ? "nothing" : join(failure["listens_on"], ", "));
  const Json lines = failure.value("last_lines", Json::array());
  if (!lines.empty()) text += "\n  last output:";
  for (const Json& line : lines) text += "\n    " + printable(line.get<std::string>());
  return text;
}

}  // namespace sidecard::control
