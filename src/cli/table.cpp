#include "cli/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace sidecard::cli {

std::string paint(const Cell& cell, bool colour) {
  const std::string text = printable(cell.text);
  return colour && cell.style != Style::plain
             ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(cell.style), text)
             : text;
}

std::string table(const std::vector<std::string>& headings, const std::vector<std::vector<Cell>>& rows,
                  bool colour) {
  if (rows.empty()) return "";
  std::vector<size_t> widths(headings.size());
  std::vector<Cell> header;
  for (size_t column = 0; column < headings.size(); ++column) {
    for (const auto& row : rows) widths[column] = std::max(widths[column], row[column].text.size());
    if (widths[column] > 0) widths[column] = std::max(widths[column], headings[column].size());
    header.push_back({headings[column], Style::dim});
  }
  const auto line = [&](const std::vector<Cell>& cells) {
    std::string text;
    size_t gap = 2;
    for (size_t column = 0; column < cells.size(); ++column) {
      if (widths[column] == 0) continue;
      if (!cells[column].text.empty())
        text += std::string(std::exchange(gap, 0), ' ') + paint(cells[column], colour);
      gap += widths[column] - cells[column].text.size() + 2;
    }
    return text + "\n";
  };
  std::string text = "\n" + line(header);
  for (const auto& row : rows) text += line(row);
  return text;
}

}  // namespace sidecard::cli
