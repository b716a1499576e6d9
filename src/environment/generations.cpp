#include "environment/generations.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/disk.h"
#include "base/files.h"
#include "config/cache_layout.h"

namespace sidecard::environment {
namespace {

constexpr size_t recipe_limit = size_t{64} << 20;

std::string recipe_path(const std::string& generation) {
  return generation + "/recipe";
}

// Unlike flock(), these locks can be tested without being taken.
bool lock_recipe(const Fd& recipe, short type) {
  struct flock whole{.l_type = type};
  return fcntl(recipe.get(), F_OFD_SETLK, &whole) == 0;
}

bool is_leased(const std::string& generation) {
  const Result<Fd> recipe = open_regular(recipe_path(generation), O_RDONLY | O_NOFOLLOW);
  struct flock whole{.l_type = F_WRLCK};
  return recipe && fcntl(recipe->get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

Result<Fd> take_lease(const std::string& generation) {
  Fd lease = TRY(open_regular(recipe_path(generation), O_RDONLY | O_NOFOLLOW));
  struct stat status{};
  if (!lock_recipe(lease, F_RDLCK) || fstat(lease.get(), &status) < 0) {
    return fail_errno("cannot lock {}", recipe_path(generation));
  }
  if (status.st_nlink == 0) return fail_with_code(ENOENT, generation);
  return lease;
}

}  // namespace

std::string recipe_of(const config::EnvironmentSpec& spec) {
  std::string recipe = fmt::format("sidecard environment 1\ntype {}\ndependencies {}\n{}\n",
                                   to_string(spec.type), spec.dependencies.size(), spec.dependencies);
  for (const std::string& command : spec.additional_commands) {
    recipe += fmt::format("command {}\n{}\n", command.size(), command);
  }
  return recipe;
}

bool has_python(const std::string& prefix) {
  return access((prefix + "/bin/python").c_str(), X_OK) == 0;
}

Generations::Generations(std::string build_dir)
    : build_dir_(std::move(build_dir)),
      relative_folder_(fmt::format("{}/{}", config::state_folder_name, name_of(build_dir_))),
      folder_(parent_of(build_dir_) + "/" + relative_folder_) {}

std::string Generations::linked() const {
  std::error_code ignored;
  const std::string target = std::filesystem::read_symlink(build_dir_, ignored);
  const std::string name = name_of(parent_of(target));
  return target == prefix_of(relative_folder_ + "/" + name) ? folder_ + "/" + name : "";
}

Result<FoundEnvironment> Generations::find_foreign() const {
  namespace fs = std::filesystem;
  if (has_python(build_dir_)) return FoundEnvironment{FoundEnvironment::State::foreign, build_dir_};
  std::error_code error;
  const fs::file_type type = fs::symlink_status(build_dir_, error).type();
  if (type == fs::file_type::not_found || !linked().empty()) return FoundEnvironment{};
  if (type == fs::file_type::directory && fs::is_empty(build_dir_, error)) return FoundEnvironment{};
  if (error) return fail_with_code(error.value(), "cannot read " + build_dir_);
  return fail("{} was not built by sidecard and has no bin/python; move it away, or set another build_dir",
              build_dir_);
}

Result<FoundEnvironment> Generations::find(const std::string& recipe) const {
  using State = FoundEnvironment::State;
  const std::string generation = linked();
  if (generation.empty()) return find_foreign();
  Result<Fd> lease = take_lease(generation);
  if (!lease && linked() != generation) return find(recipe);  // Another process has just replaced it.
  if (!lease && lease.error().code != ENOENT) return Failed(lease.error());
  if (!lease || !has_python(prefix_of(generation))) return FoundEnvironment{};
  const bool same = TRY(read_all(lease->get(), recipe_limit)) == recipe;
  return FoundEnvironment{same ? State::current : State::outdated, prefix_of(generation), std::move(*lease)};
}

std::vector<std::string> Generations::unused() const {
  std::vector<std::string> generations;
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry(folder_, ignored), end; entry != end;
       entry.increment(ignored)) {
    const std::string generation = entry->path();
    if (name_of(generation).starts_with('.') || generation == linked()) continue;
    if (!is_leased(generation)) generations.push_back(generation);
  }
  return generations;
}

Result<> Generations::prepare() const {
  TRY(make_writable_folder(parent_of(build_dir_)));
  return make_writable_folder(folder_);
}

Result<std::string> Generations::begin() const {
  const std::string generation = fmt::format("{}/{}", folder_, wall_clock_usec());
  if (mkdir(generation.c_str(), 0777) < 0) return fail_to_write(generation);
  return generation;
}

Result<> Generations::publish(const std::string& generation, const std::string& recipe) const {
  // Private, because an index's URL may hold a password.
  TRY(replace_file(recipe_path(generation), recipe, 0600, Durability::cached));
  TRY(flush_tree(generation));
  if (TRY(find(recipe)).state == FoundEnvironment::State::foreign) {
    return fail("something else created {} during the build", build_dir_);
  }
  const std::string link = generation + "/link";
  const std::string target = prefix_of(relative_folder_ + "/" + name_of(generation));
  rmdir(build_dir_.c_str());  // An empty folder may hold its place.
  if (symlink(target.c_str(), link.c_str()) < 0 || rename(link.c_str(), build_dir_.c_str()) < 0) {
    return fail_to_write(build_dir_);
  }
  return flush({parent_of(build_dir_)});
}

Result<> Generations::remove_unused() const {
  for (const std::string& generation : unused()) {
    // Without its recipe it cannot be leased, so a removal that is cut short harms nobody.
    const Result<Fd> recipe = open_regular(recipe_path(generation), O_RDWR | O_NOFOLLOW);
    if (recipe && !lock_recipe(*recipe, F_WRLCK)) continue;
    unlink(recipe_path(generation).c_str());
    TRY(remove_tree(generation));
  }
  return {};
}

}  // namespace sidecard::environment
