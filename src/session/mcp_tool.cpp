#include "session/mcp_tool.h"

#include "base/json.h"
#include "base/text.h"

namespace sidecard::session {
namespace {

std::string tool_description(const ServerInfo& server_info, const std::vector<Tool>& tools) {
  std::string text = server_info.description.empty() ? "" : server_info.description + "\n\n";
  text +=
      "Runs Python code. All calls share one kernel, whose variables last until this server exits. The value "
      "of a final expression is printed, and figures come back as images.";
  if (!tools.empty()) text += "\n\nThese functions are defined already:\n";
  for (const Tool& tool : tools) {
    text += "\n" + tool.signature;
    for (const std::string_view line : split(tool.summary, '\n')) text += fmt::format("\n    {}", line);
  }
  return text;
}

}  // namespace

std::string tool_name(const ServerInfo& server_info) {
  return fmt::format("execute_{}_code", server_info.name);
}

Json tool_definition(const ServerInfo& server_info, const std::vector<Tool>& tools) {
  const std::string timeout =
      fmt::format("Seconds after which the code is interrupted: {} by default, {} at most.",
                  to_seconds(std::min(server_info.policy.default_timeout, server_info.policy.max_timeout)),
                  to_seconds(server_info.policy.max_timeout));
  const Json properties = {
      {"code", {{"type", "string"}, {"description", "The Python code."}}},
      {"description", {{"type", "string"}, {"description", "One line that says what the code does."}}},
      {"timeout", {{"type", "number"}, {"exclusiveMinimum", 0}, {"description", timeout}}}};
  return {{"name", tool_name(server_info)},
          {"description", tool_description(server_info, tools)},
          {"inputSchema",
           {{"type", "object"},
            {"properties", properties},
            {"required", Json::array({"code"})},
            {"additionalProperties", false}}},
          {"outputSchema", execution_schema()}};
}

Result<Request> read_tool_arguments(const Json& arguments) {
  if (!arguments.contains("code") || !arguments["code"].is_string()) {
    return fail("\"code\" is required, and must be a string of Python code");
  }
  Request request{.code = arguments["code"]};
  for (const auto& [name, value] : arguments.items()) {
    if (name == "code" || value.is_null()) continue;
    if (name == "description") {
      if (!value.is_string()) return fail("\"description\" must be a string");
      request.description = value;
    } else if (name == "timeout") {
      if (!value.is_number() || value <= 0) return fail("\"timeout\" must be a positive number of seconds");
      request.timeout_s = value.get<double>();
    } else {
      return fail("there is no argument \"{}\"; there are code, description and timeout", name);
    }
  }
  return request;
}

Json tool_result(Execution execution) {
  const bool failed = execution.error.has_value();
  Json content = Json::array();
  for (Image& image : execution.images) {
    if (image.base64.empty()) continue;
    content.push_back({{"type", "image"}, {"mimeType", image.mime_type}, {"data", std::move(image.base64)}});
  }
  Json structured = as_json(std::move(execution));
  content.insert(content.begin(), Json{{"type", "text"}, {"text", to_text(structured)}});
  return {{"content", std::move(content)}, {"structuredContent", std::move(structured)}, {"isError", failed}};
}

}  // namespace sidecard::session
