#include "gateway/server/reply.h"

#include "base/json.h"

namespace sidecard::gateway {

Reply json_reply(unsigned status, const Json& body) {
  return {.status = status, .headers = {{"Content-Type", "application/json"}}, .body = to_text(body)};
}

Reply error_reply(unsigned status, std::string_view error, std::string_view message) {
  return json_reply(status, {{"error", error}, {"error_description", message}});
}

Reply refusal(Refusal reason, std::string_view message) {
  constexpr std::array<unsigned, refusal_names.size()> statuses{401, 401, 403, 403, 429,
                                                                413, 408, 429, 503, 503};
  const auto index = static_cast<size_t>(reason);
  Reply reply = error_reply(statuses.at(index), refusal_names.at(index), message);
  reply.refusal = reason;
  if (reply.status == 429 || reply.status == 503) reply.headers.emplace_back("Retry-After", "1");
  return reply;
}

Reply wrong_method(const char* allowed) {
  return error_reply(405, "method_not_allowed", fmt::format("this path takes {}", allowed))
      .with("Allow", allowed);
}

}  // namespace sidecard::gateway
