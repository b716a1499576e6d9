#include "mcp/search.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

namespace sidecard::mcp {
namespace {

constexpr double k1 = 1.5;
constexpr double b = 0.75;
constexpr size_t longest_query = 4096;

struct Words {
  std::map<std::string, size_t> counts;
  size_t total = 0;

  void add(std::string word) {
    // So that "routes" finds "route".
    if (word.size() > 3 && word.ends_with('s') && !word.ends_with("ss")) word.pop_back();
    if (word.empty()) return;
    ++counts[std::move(word)];
    ++total;
  }
};

// In lower case. snake_case and camelCase are several words.
Words words_of(std::string_view text) {
  Words words;
  std::string word;
  bool follows_lower_case = false;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    const bool is_letter = byte >= 0x80 || std::isalnum(byte) != 0;
    if (!is_letter || (follows_lower_case && std::isupper(byte) != 0)) words.add(std::exchange(word, {}));
    if (is_letter) word += static_cast<char>(std::tolower(byte));
    follows_lower_case = std::islower(byte) != 0;
  }
  words.add(std::move(word));
  return words;
}

}  // namespace

std::string name_of_tool(const session::Tool& tool) {
  const std::string head = tool.signature.substr(0, tool.signature.find('('));
  return head.substr(head.rfind(' ') + 1);
}

std::vector<Match> search(const std::vector<session::Tool>& tools, std::string_view query) {
  const auto count = static_cast<double>(tools.size());
  std::vector<Match> matches;
  std::vector<Words> documents;
  double mean_length = 0;
  for (const session::Tool& tool : tools) {
    matches.push_back({tool});
    mean_length +=
        static_cast<double>(documents.emplace_back(words_of(tool.signature + " " + tool.summary)).total) /
        count;
  }
  const Words wanted = words_of(query.substr(0, longest_query));
  if (wanted.total == 0) return matches;
  for (const auto& entry : wanted.counts) {
    const std::string& word = entry.first;
    const auto holders = static_cast<double>(
        std::ranges::count_if(documents, [&word](const Words& each) { return each.counts.contains(word); }));
    const double rarity = std::log(1 + ((count - holders + 0.5) / (holders + 0.5)));
    for (size_t index = 0; index < documents.size(); ++index) {
      const auto found = documents[index].counts.find(word);
      if (found == documents[index].counts.end()) continue;
      const auto frequency = static_cast<double>(found->second);
      const double relative_length = static_cast<double>(documents[index].total) / mean_length;
      matches[index].score +=
          rarity * frequency * (k1 + 1) / (frequency + (k1 * (1 - b + (b * relative_length))));
    }
  }
  std::erase_if(matches, [](const Match& match) { return match.score == 0; });
  std::ranges::stable_sort(matches, std::greater(), &Match::score);
  return matches;
}

}  // namespace sidecard::mcp
