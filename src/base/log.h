#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Messages go to the journal when standard error is connected to it, and to standard error otherwise.
// Control characters are escaped here, so callers may pass any text.
namespace sidecard::log {

// Structured fields, which only the journal keeps.
using Fields = std::vector<std::pair<std::string, std::string>>;

// Attaches a field to every later message.
void add_field(std::string name, std::string value);

void info(std::string_view message, const Fields& fields = {});
void warning(std::string_view message, const Fields& fields = {});
void error(std::string_view message, const Fields& fields = {});

// A line of a child's output: "NAME | LINE".
void child_output(std::string_view name, std::string_view line);

// Text that stays below the log lines on a terminal, such as progress bars. Each line must fit the
// terminal's width. An empty text removes it.
void set_footer(std::string lines);

}  // namespace sidecard::log
