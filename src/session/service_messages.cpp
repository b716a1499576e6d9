#include "session/service_messages.h"

#include "base/json_codec.h"
#include "control/framing.h"

namespace sidecard::session {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, code, description, timeout_s, options, is_query,
                                   has_lost_variables)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Artifact, name, size_bytes, mime_type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ToolCall, tool_name, args, result, duration_ms, error, timestamp)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Image, path, mime_type, base64)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Execution, description, out, err, time, error, error_is_printed,
                                   tool_calls, tool_call_counts, images, artifacts, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ServiceReply, execution, is_partial)

Result<std::string> request_line(const Request& request) {
  try {
    return Json(request).dump() + '\n';
  } catch (const Json::type_error&) {
    return fail("the code is not UTF-8");
  }
}

Result<Request> read_request(std::string_view line) {
  constexpr size_t most_values = 32;
  const Json message = TRY(control::parse_message(line, most_values));
  Request request = TRY(read_json<Request>(message, "request"));
  if (request.timeout_s && !(*request.timeout_s > 0)) return fail("the timeout must be positive");
  return request;
}

std::string reply_line(const ServiceReply& reply) {
  return to_text(reply) + '\n';
}

Result<ServiceReply> read_reply(std::string_view line) {
  return read_json<ServiceReply>(TRY(control::parse_message(line)), "reply");
}

}  // namespace sidecard::session
