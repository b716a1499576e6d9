#include "control/framing.h"

#include "base/json.h"
#include "base/quantity.h"

namespace sidecard::control {
namespace {

// Copying and printing a Json recurse, so unbounded nesting would overflow the stack.
constexpr int max_depth = 128;

// The parser's own callback could tell, but makes it quadratic on arrays of objects.
bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t index = 0; index < text.size() && depth <= max_depth; ++index) {
    const char byte = text[index];
    if (byte == '\\') ++index;
    if (byte == '"') in_string = !in_string;
    if (!in_string && (byte == '[' || byte == '{')) ++depth;
    if (!in_string && (byte == ']' || byte == '}')) --depth;
  }
  return depth > max_depth;
}

}  // namespace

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

  if (nests_too_deeply(text)) return fail("the message is nested more than {} levels deep", max_depth);
  Json message = Json::parse(text, nullptr, false);
  if (message.is_discarded()) return fail("the message is not valid JSON");
  if (!message.is_object())
    return Failed(Error{.message = "the message is not a JSON object", .code = EINVAL});
  return message;
}

}  // namespace sidecard::control
