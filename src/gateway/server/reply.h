#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "base/json_fwd.h"
#include "gateway/counters.h"

namespace sidecard::gateway {

struct Reply {
  unsigned status = 200;
  std::vector<std::pair<const char*, std::string>> headers;
  std::string body;
  Fd file;  // Sent in place of the body.
  std::optional<Refusal> refusal;

  Reply with(const char* header, std::string value) && {
    headers.emplace_back(header, std::move(value));
    return std::move(*this);
  }
};

Reply json_reply(unsigned status, const Json& body);

// {"error": "not_found", "error_description": MESSAGE}, as in OAuth.
Reply error_reply(unsigned status, std::string_view error, std::string_view message);

// Such an error, which the metrics count by its reason.
Reply refusal(Refusal reason, std::string_view message);

Reply wrong_method(const char* allowed);

}  // namespace sidecard::gateway
