#include "mcp/search.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace sidecard::mcp {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> names_found(std::string_view query) {
  const std::vector<session::Tool> tools{{"predict_routes(smiles)", "Plans how to make a molecule."},
                                         {"async drawMolecule(smiles)", "Draws a molecule."},
                                         {"price(item)", "Looks up what it costs."}};
  std::vector<std::string> names;
  for (const Match& match : search(tools, query)) names.push_back(name_of_tool(match.tool));
  return names;
}

TEST(Search, FindsTheWordsInsideNamesAndPutsTheBestFirst) {
  EXPECT_THAT(names_found("a synthesis ROUTE"), ElementsAre("predict_routes", "drawMolecule"));
  EXPECT_THAT(names_found("molecules"), ElementsAre("drawMolecule", "predict_routes"));
  EXPECT_THAT(names_found("weather"), ElementsAre());
  EXPECT_THAT(names_found(" "), ElementsAre("predict_routes", "drawMolecule", "price"));
}

TEST(Search, ScoresAsBm25) {
  // One of two holds the word, twice, and has 3 words against a mean of 2.
  const std::vector<Match> matches = search({{"red()", "red fox"}, {"owl()", ""}}, "red");
  ASSERT_EQ(matches.size(), 1);
  EXPECT_NEAR(matches[0].score, std::log(2) * 5 / (2 + (1.5 * 1.375)), 1e-9);
}

}  // namespace
}  // namespace sidecard::mcp
