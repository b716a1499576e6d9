#pragma once

#include <string>
#include <string_view>

namespace sidecard::relay {

// Bytes that wait their turn. It holds no memory while it is empty.
class Backlog {
 public:
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::string_view view() const { return std::string_view(bytes_).substr(taken_); }

  void append(std::string_view bytes) { bytes_.append(bytes); }

  void take(size_t count) {
    taken_ += count;
    if (taken_ == bytes_.size()) clear();
  }

  void clear() {
    std::string().swap(bytes_);
    taken_ = 0;
  }

 private:
  std::string bytes_;
  size_t taken_ = 0;
};

}  // namespace sidecard::relay
