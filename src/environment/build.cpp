#include "environment/build.h"

#include <unistd.h>

#include "base/disk.h"
#include "base/files.h"
#include "base/text.h"
#include "environment/activation.h"
#include "environment/generations.h"
#include "jobs/tool.h"

namespace sidecard::environment {
namespace {

using config::EnvironmentType;

Result<std::string> require_tool(const std::vector<std::string>& names, std::string_view how_to_get) {
  for (const std::string& name : names) {
    if (auto path = jobs::find_tool(name)) return *path;
  }
  return fail("cannot find {} in PATH ({}); {}, or add its folder to PATH under [env]", join(names, " or "),
              environment_variable("PATH").value_or("not set"), how_to_get);
}

// The other form that conda reads is a list of packages, or of their URLs.
bool is_conda_yaml(const config::EnvironmentSpec& spec) {
  return spec.dependencies.find("dependencies:") != std::string::npos;
}

// One run of the real tools, into one generation.
class Builder {
 public:
  Builder(const config::EnvironmentSpec& spec, const jobs::Reporter& report) : spec_(spec), report_(report) {}

  Result<> build(const std::string& generation) {
    generation_ = generation;
    prefix_ = Generations::prefix_of(generation);
    if (!spec_.additional_commands.empty()) avoid_hard_links();
    if (spec_.type == EnvironmentType::pip) TRY(install_with_pip());
    if (spec_.type == EnvironmentType::uv) TRY(install_with_uv());
    if (spec_.type == EnvironmentType::conda) TRY(install_with_conda());
    TRY(run_additional_commands());
    if (!has_python(prefix_)) return fail("it has no bin/python; add python to dependency_file");
    return {};
  }

  [[nodiscard]] bool tool_failed() const { return tool_failed_; }

 private:
  // uv and conda link files to their caches, and with that to earlier generations, which a command
  // that edits a file in place would change too.
  void avoid_hard_links() {
    variables_.emplace("UV_LINK_MODE", "copy");
    variables_.emplace("CONDA_ALWAYS_COPY", "true");
    variables_.emplace("MAMBA_ALWAYS_COPY", "true");
  }

  Result<> install_with_pip() {
    const std::string python = TRY(find_builder(spec_.type));
    TRY(run("python3 -m venv", {python, "-m", "venv", prefix_}));
    if (!has_dependencies()) return {};
    activate(variables_, spec_.type, prefix_);
    const std::string requirements = TRY(dependency_file(".txt"));
    return run("pip install", {prefix_ + "/bin/python", "-m", "pip", "install", "--no-input",
                               "--disable-pip-version-check", "-r", requirements});
  }

  Result<> install_with_uv() {
    const std::string uv = TRY(find_builder(spec_.type));
    const std::string python = prefix_ + "/bin/python";
    TRY(run("uv venv", {uv, "venv", "--no-project", prefix_}));
    // The environment has no pip of its own, so a command's `pip install` finds the system's.
    variables_["PIP_PYTHON"] = python;
    if (!has_dependencies()) return {};
    const std::string requirements = TRY(dependency_file(".txt"));
    // Sessions cannot write to the environment, and would compile every module at every import.
    return run("uv pip install",
               {uv, "pip", "install", "--compile-bytecode", "--python", python, "-r", requirements});
  }

  Result<> install_with_conda() {
    const std::string tool = TRY(find_builder(spec_.type));
    const std::string step = name_of(tool) + " create";
    if (!has_dependencies()) return run(step, {tool, "create", "--yes", "--prefix", prefix_, "python"});
    const std::string file = TRY(dependency_file(is_conda_yaml(spec_) ? ".yml" : ".txt"));
    if (!is_conda_yaml(spec_) || name_of(tool) == "micromamba") {
      return run(step, {tool, "create", "--yes", "--prefix", prefix_, "--file", file});
    }
    // `env create` has no --yes in every version.
    variables_["CONDA_ALWAYS_YES"] = variables_["MAMBA_ALWAYS_YES"] = "true";
    return run(step, {tool, "env", "create", "--prefix", prefix_, "--file", file});
  }

  Result<> run_additional_commands() {
    const std::vector<std::string>& commands = spec_.additional_commands;
    if (commands.empty()) return {};
    const std::string bash = TRY(require_tool({"bash"}, "install the bash package"));
    activate(variables_, spec_.type, prefix_);
    for (size_t index = 0; index < commands.size(); ++index) {
      // By number, because its text may hold a password.
      TRY(run(fmt::format("additional command {} of {}", index + 1, commands.size()),
              {bash, "-e", "-c", commands[index]}));
    }
    return {};
  }

  [[nodiscard]] bool has_dependencies() const { return !trim(spec_.dependencies).empty(); }

  // The user's own file keeps the relative paths in it working. For the `pip:` section of a YAML file,
  // conda's tools write next to it.
  [[nodiscard]] bool can_use_original(std::string_view extension) const {
    if (!spec_.dependency_path) return false;
    const std::string& path = *spec_.dependency_path;
    if (const Result<std::string> content = read_file(path); !content || *content != spec_.dependencies) {
      return false;
    }
    return extension == ".txt" || ((path.ends_with(".yml") || path.ends_with(".yaml")) &&
                                   access(parent_of(path).c_str(), W_OK) == 0);
  }

  [[nodiscard]] Result<std::string> dependency_file(std::string_view extension) const {
    if (can_use_original(extension)) return *spec_.dependency_path;
    const std::string copy = fmt::format("{}/dependencies{}", generation_, extension);
    TRY(replace_file(copy, spec_.dependencies, 0600, Durability::cached));
    return copy;
  }

  Result<> run(const std::string& step, const std::vector<std::string>& argv) {
    report_({.activity = "building the environment: " + step});
    const Result<> ran = jobs::run_tool(argv, variables_);
    if (ran) return {};
    tool_failed_ = true;
    return fail("{} {}", step, ran.error().message);
  }

  const config::EnvironmentSpec& spec_;
  const jobs::Reporter& report_;
  config::Variables variables_ = jobs::own_variables();
  std::string generation_;
  std::string prefix_;
  bool tool_failed_ = false;
};

void tidy(const Generations& generations, const jobs::Reporter& report) {
  if (const Result<> removed = generations.remove_unused(); !removed) {
    report({.warning = removed.error().message});
  }
}

Result<> build_if_needed(const BuildOrder& order, const jobs::Reporter& report, Builder& builder) {
  const Generations generations(order.build_dir);
  const std::string recipe = recipe_of(order.spec);
  TRY(generations.make_folders());
  const Fd lock = TRY(wait_for_lock(generations.lock_path(), [&] {
    report({.note = "waiting for another build of the environment", .activity = "waiting for another build"});
  }));
  tidy(generations, report);
  const FoundEnvironment::State before = TRY(generations.find(recipe)).state;
  if (before == FoundEnvironment::State::foreign ||
      (before == FoundEnvironment::State::current && !order.rebuild))
    return {};

  report({.note = fmt::format("building the {} environment", to_string(order.spec.type))});
  const Instant began = monotonic_now();
  const std::string generation = TRY(generations.begin());
  Result<> built = builder.build(generation);
  if (built) built = generations.finish(generation, recipe);
  if (built && order.fills_vacancy && before == FoundEnvironment::State::missing) {
    built = generations.link(generation);
    if (built) built = Generations::mark(generation, Generations::Mark::none);
  }
  tidy(generations, report);
  if (built) report({.note = "built the environment in " + format_duration(monotonic_now() - began)});
  return built;
}

}  // namespace

Result<std::string> find_builder(EnvironmentType type) {
  if (type == EnvironmentType::pip)
    return require_tool({"python3"}, "install the python3-venv or python3 package");
  if (type == EnvironmentType::uv) return require_tool({"uv"}, "install it from https://docs.astral.sh/uv/");
  return require_tool({"micromamba", "mamba", "conda"},
                      "install micromamba from https://mamba.readthedocs.io/");
}

void build_environment(const BuildOrder& order, const jobs::Reporter& report) {
  Builder builder(order.spec, report);
  if (const Result<> built = build_if_needed(order, report, builder); !built) {
    report({.error = built.error().within("cannot build the environment"),
            .output_explains = builder.tool_failed()});
  }
}

}  // namespace sidecard::environment
