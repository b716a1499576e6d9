#include "environment/generations.h"

#include <filesystem>

#include "unit/scratch.h"

namespace sidecard::environment {
namespace {

using State = FoundEnvironment::State;

class Generation : public ScratchTest {
 protected:
  static void put_python(const std::string& prefix) {
    put_file(prefix + "/bin/python", "");
    std::filesystem::permissions(prefix + "/bin/python", std::filesystem::perms::owner_all);
  }

  std::string begin() {
    must(generations_.make_folders());
    std::string generation = must(generations_.begin());
    put_python(Generations::prefix_of(generation));
    return generation;
  }

  Result<> publish(const std::string& generation, const std::string& recipe) {
    TRY(generations_.finish(generation, recipe));
    TRY(generations_.link(generation));
    return Generations::mark(generation, Generations::Mark::none);
  }

  State state(const std::string& recipe) { return must(generations_.find(recipe)).state; }

  Generations generations_{path("cache/pip")};
};

TEST_F(Generation, IsNotFoundUntilItIsPublished) {
  const std::string generation = begin();
  EXPECT_EQ(state("a"), State::missing);
  must(publish(generation, "a"));
  EXPECT_EQ(state("a"), State::current);
  EXPECT_EQ(state("b"), State::outdated);
  EXPECT_TRUE(has_python(path("cache/pip")));
}

TEST_F(Generation, StaysWhileItIsLeased) {
  must(publish(begin(), "a"));
  FoundEnvironment old = must(generations_.find("a"));
  must(publish(begin(), "b"));
  const std::string abandoned = begin();
  must(generations_.remove_unused());
  EXPECT_TRUE(has_python(old.prefix));
  EXPECT_FALSE(std::filesystem::exists(abandoned));
  old.lease.reset();
  must(generations_.remove_unused());
  EXPECT_FALSE(has_python(old.prefix));
  EXPECT_EQ(state("b"), State::current);
}

TEST_F(Generation, ThatIsPreparedIsPreferredButNotLinkedAndOneThatIsRejectedIsOnlyKept) {
  const std::string first = begin();
  must(publish(first, "a"));
  const std::string second = begin();
  must(generations_.finish(second, "a"));
  must(generations_.remove_unused());
  EXPECT_EQ(must(generations_.find("a")).generation, second);
  EXPECT_EQ(generations_.linked(), first);

  must(Generations::mark(second, Generations::Mark::rejected));
  must(generations_.remove_unused());
  EXPECT_EQ(must(generations_.find("a")).generation, first);
  EXPECT_EQ(generations_.all().size(), 2U);

  must(generations_.finish(begin(), "b"));
  must(generations_.remove_unused());
  EXPECT_FALSE(std::filesystem::exists(second));
}

TEST_F(Generation, IsMissingOnceItsInterpreterIsGone) {
  must(publish(begin(), "a"));
  std::filesystem::remove(path("cache/pip/bin/python"));
  EXPECT_EQ(state("a"), State::missing);
  std::filesystem::remove_all(path("cache/.sidecard"));
  must(publish(begin(), "a"));
  EXPECT_EQ(state("a"), State::current);
}

TEST_F(Generation, TakesThePlaceOfAnEmptyFolderOnly) {
  put_file(path("cache/pip/notes"), "mine");
  EXPECT_THAT(error_of(generations_.find("a")), HasSubstr("was not built by sidecard"));
  std::filesystem::remove(path("cache/pip/notes"));
  must(publish(begin(), "a"));
  EXPECT_EQ(state("a"), State::current);
}

TEST_F(Generation, NeverReplacesSomeoneElsesLink) {
  const std::string generation = begin();
  put_python(path("theirs"));
  std::filesystem::create_symlink(path("theirs"), path("cache/pip"));
  EXPECT_EQ(state("a"), State::foreign);
  EXPECT_FALSE(publish(generation, "a"));
  EXPECT_EQ(std::filesystem::read_symlink(path("cache/pip")), path("theirs"));
}

TEST(Recipe, ChangesWithContentAndCommandsAlone) {
  const config::EnvironmentSpec spec{.dependencies = "numpy", .additional_commands = {"a", "b"}};
  const auto recipe_after = [&](auto change) {
    config::EnvironmentSpec changed = spec;
    change(changed);
    return recipe_of(changed);
  };
  EXPECT_EQ(recipe_after([](auto& it) { it.dependency_path = "/moved.txt", it.auto_build = false; }),
            recipe_of(spec));
  EXPECT_NE(recipe_after([](auto& it) { it.dependencies += "==2"; }), recipe_of(spec));
  EXPECT_NE(recipe_after([](auto& it) { it.additional_commands = {"a\ncommand 1\nb"}; }), recipe_of(spec));
  EXPECT_NE(recipe_after([](auto& it) { it.type = config::EnvironmentType::uv; }), recipe_of(spec));
}

}  // namespace
}  // namespace sidecard::environment
