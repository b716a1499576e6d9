#include "environment/activation.h"

namespace sidecard::environment {

void activate(config::Variables& variables, config::EnvironmentType type, const std::string& prefix) {
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME"}) variables.erase(name);
  variables[type == config::EnvironmentType::conda ? "CONDA_PREFIX" : "VIRTUAL_ENV"] = prefix;
  std::string& path = variables["PATH"];
  path = prefix + "/bin" + (path.empty() ? "" : ":") + path;
}

}  // namespace sidecard::environment
