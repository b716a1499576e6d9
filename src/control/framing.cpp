#include "control/framing.h"

#include "base/json.h"
#include "base/quantity.h"

namespace sidecard::control {

Result<> Framing::append(std::string_view bytes) {
  if (start_ > buffer_.size() / 2) {
    buffer_ = buffer_.substr(start_);
    complete_ -= std::exchange(start_, 0);
  }
  if (buffer_.size() - complete_ + std::min(bytes.find(delimiter_), bytes.size()) > max_message_size) {
    return fail("the message is larger than the limit of {}", format_bytes(max_message_size));
  }
  if (const size_t last = bytes.rfind(delimiter_); last != std::string_view::npos)
    complete_ = buffer_.size() + last + 1;
  buffer_ += bytes;
  return {};
}

Result<Json> Framing::take() {
  const size_t end = buffer_.find(delimiter_, start_);
  const std::string_view text = std::string_view(buffer_).substr(start_, end - start_);
  start_ = end + 1;

  // Copying and printing a Json recurse, so unbounded nesting would overflow the stack.
  constexpr int max_depth = 128;
  struct TooDeep {};
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    return depth <= max_depth ? true : throw TooDeep();
  };
  try {
    Json message = Json::parse(text, limit_depth, false);
    if (!message.is_object()) return fail("the message is not a JSON object");
    return message;
  } catch (const TooDeep&) {
    return fail("the message is nested more than {} levels deep", max_depth);
  }
}

}  // namespace sidecard::control
