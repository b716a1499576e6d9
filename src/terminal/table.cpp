#include "terminal/table.h"

#include <algorithm>
#include <utility>

namespace sidecard::terminal {
namespace {

constexpr size_t gutter = 2;
constexpr size_t essential_columns = 2;  // A name, and the main fact about it.

// 0 for a column that is left out.
std::vector<size_t> column_widths(const std::vector<std::string>& headings,
                                  const std::vector<std::vector<Cell>>& rows, size_t room) {
  std::vector<size_t> widths;
  size_t taken = 0;
  for (size_t column = 0; column < headings.size(); ++column) {
    size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row[column].text.size());
    if (width > 0) {
      width = std::max(width, headings[column].size());
      taken += gutter + width;
    }
    widths.push_back(taken <= room || column < essential_columns ? width : 0);
  }
  return widths;
}

std::string table_line(const std::vector<Cell>& cells, const std::vector<size_t>& widths,
                       const Screen& screen) {
  std::string text;
  size_t gap = gutter;
  for (size_t column = 0; column < cells.size(); ++column) {
    if (widths[column] == 0) continue;
    if (!cells[column].text.empty())
      text += std::string(std::exchange(gap, 0), ' ') + screen.paint(cells[column]);
    gap += widths[column] - cells[column].text.size() + gutter;
  }
  return text + "\n";
}

}  // namespace

std::string table(const std::vector<std::string>& headings, const std::vector<std::vector<Cell>>& rows,
                  const Screen& screen) {
  if (rows.empty()) return "";
  const std::vector<size_t> widths = column_widths(headings, rows, screen.columns);
  std::vector<Cell> header;
  header.reserve(headings.size());
  for (const std::string& heading : headings) header.push_back({heading, Style::dim});
  std::string text = "\n" + table_line(header, widths, screen);
  for (const auto& row : rows) text += table_line(row, widths, screen);
  return text;
}

}  // namespace sidecard::terminal
