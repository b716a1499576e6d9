#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "config/document.h"

namespace sidecard::config {

// Collects what is wrong with one file, so that all of it can be told at once.
class Faults {
 public:
  explicit Faults(std::string file) : file_(std::move(file)) {}

  void add(Position at, std::string_view key, std::string_view problem);

  // Keeps only a value's first fault, since later ones follow from it.
  void blame(const Value& value, std::string_view key, std::string_view problem);
  [[nodiscard]] bool is_blamed(const Value& value) const { return blamed_.contains(&value); }

  // The candidate that `word` is probably a misspelling of, or an empty string.
  [[nodiscard]] std::string_view nearest(std::string_view word,
                                         std::span<const std::string_view> candidates) const;

  [[nodiscard]] bool empty() const { return lines_.empty(); }

  // One line for each fault, in the file's order.
  [[nodiscard]] std::string report() const;

 private:
  struct Line {
    Position at;
    std::string text;
  };

  [[nodiscard]] bool is_full() const;

  std::string file_;
  std::vector<Line> lines_;
  size_t left_out_ = 0;
  std::unordered_set<const Value*> blamed_;
};

// How many characters have to be added, dropped, changed or swapped with the next. Case does not count.
size_t edit_distance(std::string_view from, std::string_view to);

// A user's text in quotes, cut short if it is long.
std::string in_quotes(std::string_view text);

}  // namespace sidecard::config
