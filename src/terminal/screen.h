#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sidecard::terminal {

// Select Graphic Rendition codes.
enum class Style { plain = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33 };

struct Cell {
  std::string text;
  Style style = Style::plain;
};

// What standard output can show. By default, that is plain text of any size.
struct Screen {
  static Screen of_standard_output();

  // The only way that text gets terminal control around it, and none can get through inside it.
  [[nodiscard]] std::string paint(const Cell& cell) const;

  // What to print so that these lines replace the previous ones, or follow them where that cannot be done.
  [[nodiscard]] std::string frame(std::string_view text) const;

  bool has_cursor = false;
  bool has_colour = false;
  size_t rows = SIZE_MAX;
  size_t columns = SIZE_MAX;
};

}  // namespace sidecard::terminal
