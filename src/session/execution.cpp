#include "session/execution.h"

#include "base/json.h"

namespace sidecard::session {
namespace {

Json text_or_null(const std::optional<std::string>& text) {
  return text ? Json(*text) : Json();
}

Json object_schema(const Json& properties) {
  Json required = Json::array();
  for (const auto& property : properties.items()) required.push_back(property.key());
  return {{"type", "object"}, {"properties", properties}, {"required", required}};
}

Json typed(const char* type) {
  return {{"type", type}};
}

}  // namespace

Json as_json(Execution execution) {
  Json calls = Json::array();
  for (const ToolCall& call : execution.tool_calls) {
    calls.push_back({{"tool_name", call.tool_name},
                     {"args", Json::parse(call.args)},
                     {"result", Json::parse(call.result)},
                     {"duration_ms", call.duration_ms},
                     {"success", !call.error},
                     {"error", text_or_null(call.error)},
                     {"timestamp", call.timestamp}});
  }
  Json images = Json::array();
  for (const Image& image : execution.images) {
    images.push_back({{"path", image.path}, {"mime_type", image.mime_type}});
  }
  return {{"description", execution.description}, {"stdout", std::move(execution.out)},
          {"stderr", std::move(execution.err)},   {"execution_time", to_seconds(execution.time)},
          {"success", !execution.error},          {"error", text_or_null(execution.error)},
          {"tool_calls", std::move(calls)},       {"images", std::move(images)}};
}

Json execution_schema() {
  const Json error = {{"anyOf", {typed("string"), typed("null")}}};
  const Json call = object_schema({{"tool_name", typed("string")},
                                   {"args", typed("object")},
                                   {"result", typed("object")},
                                   {"duration_ms", typed("number")},
                                   {"success", typed("boolean")},
                                   {"error", error},
                                   {"timestamp", typed("number")}});
  const Json image = object_schema({{"path", typed("string")}, {"mime_type", typed("string")}});
  return object_schema({{"description", typed("string")},
                        {"stdout", typed("string")},
                        {"stderr", typed("string")},
                        {"execution_time", typed("number")},
                        {"success", typed("boolean")},
                        {"error", error},
                        {"tool_calls", {{"type", "array"}, {"items", call}}},
                        {"images", {{"type", "array"}, {"items", image}}}});
}

}  // namespace sidecard::session
