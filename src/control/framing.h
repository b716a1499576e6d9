#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "base/result.h"

namespace sidecard::control {

inline constexpr size_t max_message_size = size_t{16} << 20;

// Cuts a stream of bytes into JSON objects at a delimiter: NUL for Varlink, or a line break.
class Framing {
 public:
  explicit Framing(char delimiter = '\0') : delimiter_(delimiter) {}

  // Fails as soon as a message is longer than max_message_size.
  Result<> append(std::string_view bytes);
  [[nodiscard]] bool has_message() const { return start_ < complete_; }
  // Consumes one message, which must be there. Fails if it is not a JSON object, or is nested very deeply.
  Result<Json> take();
  [[nodiscard]] size_t buffered() const { return buffer_.size() - start_; }

 private:
  char delimiter_;
  std::string buffer_;
  size_t start_ = 0;     // Of the first message not yet taken.
  size_t complete_ = 0;  // Just past the last delimiter.
};

}  // namespace sidecard::control
