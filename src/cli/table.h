#pragma once

#include <string>
#include <vector>

namespace sidecard::cli {

// Select Graphic Rendition codes.
enum class Style { plain = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33 };

struct Cell {
  std::string text;
  Style style = Style::plain;
};

// The only way that text gets terminal control around it, and none can get through inside it.
std::string paint(const Cell& cell, bool colour);

// Aligned, indented columns under their headings. A column without any text is left out.
std::string table(const std::vector<std::string>& headings, const std::vector<std::vector<Cell>>& rows,
                  bool colour);

}  // namespace sidecard::cli
