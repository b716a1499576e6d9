#include "config/document.h"

#include <toml++/toml.h>

#include <algorithm>

#include "base/text.h"

namespace sidecard::config {
namespace {

// toml++ bounds the nesting of brackets, but recurses once for each part of a dotted key.
Result<> check_key_depth(std::string_view text, const std::string& file) {
  constexpr unsigned max_dots = 2000;
  unsigned line = 1;
  unsigned dots = 0;
  for (const char character : text) {
    if (character == '\n') ++line;
    if (character == '\n' || character == ',' || character == '=') dots = 0;
    if (character == '.' && ++dots > max_dots) {
      return fail("{}:{}:1: a key is nested more than {} deep", file, line, max_dots);
    }
  }
  return {};
}

std::string_view cure_for(std::string_view syntax_error) {
  if (syntax_error.ends_with("utf-8 sequence")) return "; save the file as UTF-8";
  if (syntax_error.ends_with("value type")) return R"(; text needs straight quotes, as in "text")";
  return {};
}

Position position_of(const toml::source_region& region) {
  return {std::max(region.begin.line, 1U), std::max(region.begin.column, 1U)};
}

Value to_value(const toml::node& node) {
  Value value{.at = position_of(node.source())};
  if (const auto* table = node.as_table()) {
    auto& entries = value.content.emplace<Table>();
    for (const auto& [key, child] : *table) {
      entries.push_back({std::string(key.str()), position_of(key.source()), to_value(child)});
    }
  } else if (const auto* array = node.as_array()) {
    auto& items = value.content.emplace<List>();
    for (const toml::node& child : *array) items.push_back(to_value(child));
  } else if (const auto* string = node.as_string()) {
    value.content = string->get();
  } else if (const auto* integer = node.as_integer()) {
    value.content = integer->get();
  } else if (const auto* real = node.as_floating_point()) {
    value.content = real->get();
  } else if (const auto* boolean = node.as_boolean()) {
    value.content = boolean->get();
  }
  return value;
}

}  // namespace

Result<Value> parse_document(std::string_view text, const std::string& file) {
  TRY(check_key_depth(text, file));
  try {
    return to_value(toml::parse(text));
  } catch (const toml::parse_error& error) {
    const Position at = position_of(error.source());
    return fail("{}:{}:{}: not valid TOML: {}{}", file, at.line, at.column, printable(error.description()),
                cure_for(error.description()));
  }
}

}  // namespace sidecard::config
