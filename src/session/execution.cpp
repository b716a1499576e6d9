#include "session/execution.h"

#include "base/json.h"

namespace sidecard::session {
namespace {

Json text_or_null(const std::optional<std::string>& text) {
  return text ? Json(*text) : Json();
}

}  // namespace

Json as_json(const Execution& execution) {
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
  return {{"description", execution.description},
          {"stdout", execution.out},
          {"stderr", execution.err},
          {"execution_time", to_seconds(execution.time)},
          {"success", !execution.error},
          {"error", text_or_null(execution.error)},
          {"tool_calls", std::move(calls)},
          {"images", std::move(images)}};
}

}  // namespace sidecard::session
