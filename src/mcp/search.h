#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "session/execution.h"

namespace sidecard::mcp {

struct Match {
  session::Tool tool;
  double score = 0;
};

// By BM25 over signatures and summaries, the best first. Only those that have a word of the query match, and
// all of them if it has none.
std::vector<Match> search(const std::vector<session::Tool>& tools, std::string_view query);

// "predict" for "async predict(smiles)".
std::string name_of_tool(const session::Tool& tool);

}  // namespace sidecard::mcp
