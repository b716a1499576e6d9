#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "lifecycle/deployment.h"

// Commands describe their arguments as data, so that only main.cpp pays for compiling CLI11.
namespace sidecard::cli {

struct Argument {
  std::string name;  // "SERVER" is positional; "-f,--follow" is an option, or a flag if it sets a bool.
  std::string help;
  std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<double>*,
               std::vector<std::string>*>
      target;
  bool required = false;
};

struct Command {
  std::string name;
  std::string summary;  // Empty for a command that only sidecard itself runs.
  std::vector<Argument> arguments;
  std::vector<std::string>* trailing = nullptr;  // Receives the words after "--", if it takes any.
  // Returns the exit status. An error is printed, and exits with 1, or 75 if it is transient. The function
  // keeps alive what the arguments point to.
  std::function<Result<int>()> run;
};

// Each command's file defines one of these, under a name of its own. `rank` orders the help text.
struct Registration {
  Registration(int rank, Command (*make)()) noexcept;
};

std::vector<Command> all_commands();

Argument server_argument(std::string& server);

// The configuration for SERVER.
Result<config::ServerSpec> load_server(const std::string& server);

// Whether a supervisor runs from these files: as this user, or as any other.
std::function<bool()> running_test(const lifecycle::Deployment& deployment);

// The name for SERVER. A running server can be named without a readable file.
Result<std::string> server_name(const std::string& server);

}  // namespace sidecard::cli
