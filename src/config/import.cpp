#include "config/import.h"

#include <algorithm>
#include <cctype>

#include "base/json.h"
#include "base/text.h"
#include "config/keys.h"
#include "config/url.h"
#include "config/workbench.h"

namespace sidecard::config {
namespace {

// What agora-workbench installs in every environment, since its kernels need it.
constexpr auto kernel_requirements = std::to_array<std::string_view>({"ipykernel>=6.29.0", "dill>=0.3.8"});

std::string_view package_of(std::string_view requirement) {
  const auto ends_name = [](unsigned char character) {
    return std::isalnum(character) == 0 && character != '_' && character != '.' && character != '-';
  };
  return {requirement.begin(), std::ranges::find_if(requirement, ends_name)};
}

// For both requirements.txt and environment.yml.
bool lists_package(const std::string& dependencies, std::string_view package) {
  const std::string lower = lower_case(dependencies);
  for (std::string_view line : split(lower, '\n')) {
    line = line.substr(0, line.find('#'));
    for (std::string_view item : split(line, ',')) {
      if (const size_t mark = item.find("::"); mark != std::string_view::npos) item.remove_prefix(mark + 2);
      if (trim(item).starts_with("dependencies:")) item.remove_prefix(item.find(':') + 1);
      item.remove_prefix(std::min(item.find_first_not_of(" \t-[\"'"), item.size()));
      if (package_of(item) == package) return true;
    }
  }
  return false;
}

// A new item must be indented like those that are there.
std::string yaml_item_prefix(std::string_view following_lines) {
  for (const std::string_view line : split(following_lines, '\n')) {
    if (trim(line).starts_with('-')) return std::string(line.substr(0, line.find('-'))) + "- ";
  }
  return "  - ";
}

void add_to_environment_yml(std::string& text, std::string_view requirement) {
  constexpr std::string_view heading = "\ndependencies:";
  const size_t start = ("\n" + text).find(heading);
  if (start == std::string::npos) {
    text += fmt::format("dependencies:\n  - {}\n", requirement);
    return;
  }
  const size_t value = text.find_first_not_of(" \t\r\n", start + heading.size() - 1);
  if (value != std::string::npos && text[value] == '[') {
    text.insert(value + 1, fmt::format("\"{}\", ", requirement));
    return;
  }
  const size_t next_line = text.find('\n', start) + 1;
  const std::string prefix = yaml_item_prefix(std::string_view(text).substr(next_line));
  text.insert(next_line, fmt::format("{}{}\n", prefix, requirement));
}

void add_kernel_requirements(Json& server) {
  auto& text = server.at("dependency_file").get_ref<std::string&>();
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  for (const std::string_view requirement : kernel_requirements) {
    if (lists_package(text, package_of(requirement))) continue;
    if (server.at("type") == "conda") {
      add_to_environment_yml(text, requirement);
    } else {
      text += fmt::format("{}\n", requirement);
    }
  }
}

void keep_start_order(Json& sidecars) {
  for (size_t i = 1; i < sidecars.size(); ++i)
    sidecars[i]["after"] = Json::array({sidecars[i - 1].at("name")});
}

std::string toml_string(std::string_view text, bool keeps_lines = false) {
  const char* quote = keeps_lines ? R"(""")" : R"(")";
  std::string escaped;
  for (const char character : text) {
    if (character == '"' || character == '\\') escaped += '\\';
    const bool is_plain =
        std::iscntrl(static_cast<unsigned char>(character)) == 0 || (keeps_lines && character == '\n');
    escaped += is_plain ? std::string(1, character) : fmt::format("\\u{:04x}", int{character});
  }
  return fmt::format("{0}{1}{2}{0}", quote, keeps_lines ? "\n" : "", escaped);
}

std::string toml_key(const std::string& key) {
  return is_identifier(key) ? key : toml_string(key);
}

std::string toml_value(const Json& value) {
  if (value.is_string()) return toml_string(value.get_ref<const std::string&>());
  if (!value.is_structured()) return to_text(value);
  std::vector<std::string> parts;
  for (const auto& [key, item] : value.items()) {
    parts.push_back((value.is_object() ? toml_key(key) + " = " : "") + toml_value(item));
  }
  return value.is_object() ? "{ " + join(parts, ", ") + " }" : "[" + join(parts, ", ") + "]";
}

// The dump spells out every field, but a configuration reads better without those left at their default.
bool is_default(const std::string& key, const Json& value) {
  static const Json defaults = [] {
    const SidecarSpec sidecar;
    const ServerSpec server;
    return Json{
        {"auto_build", EnvironmentSpec().auto_build},
        {"auto_provision", server.auto_provision},
        {"max_timeout", to_seconds(server.sessions.max_timeout)},
        {"default_timeout", to_seconds(server.sessions.default_timeout)},
        {"execution_mode", server.workbench.execution_mode},
        {"promotion_threshold_s", to_seconds(server.workbench.promotion_threshold)},
        {"tool_search_backend", server.workbench.tool_search_backend},
        {"use_env_python", sidecar.use_env_python},
        {"host", sidecar.endpoint.host},
        {"health_path", sidecar.health_path},
        {"readiness_timeout_s", to_seconds(sidecar.readiness_timeout)},
    };
  }();
  return value.empty() || (defaults.contains(key) && defaults.at(key) == value);
}

class TomlWriter {
 public:
  explicit TomlWriter(bool has_hosted_server) : has_hosted_server_(has_hosted_server) {}

  void write_keys(const Json& table, Section section) {
    const std::vector<std::string_view> known = key_names(section);
    for (const std::string_view name : known) {
      const std::string key(name);
      if (table.contains(key) && key != "sidecars" && key != "assets") write_key(key, table.at(key));
    }
    for (const auto& [key, value] : table.items()) {
      if (std::ranges::count(known, key) == 0) set_aside(key, value, "sidecard has no such key");
    }
  }

  void write_tables(const Json& server, const char* key, Section section) {
    for (const Json& table : server.value(key, Json())) {
      result_.toml += fmt::format("\n[[{}]]\n", key);
      write_keys(table, section);
    }
  }

  Imported take() { return std::move(result_); }

 private:
  void write_key(const std::string& key, const Json& value) {
    if (is_default(key, value)) return;
    if (!has_hosted_server_ && std::ranges::count(hosted_server_keys, key) > 0) {
      return set_aside(key, value, "it needs a hosted server, which you can name after --");
    }
    const auto* text = value.get_ptr<const std::string*>();
    const bool has_lines = text != nullptr && text->find('\n') != std::string::npos;
    result_.toml += fmt::format("{} = {}\n", key, has_lines ? toml_string(*text, true) : toml_value(value));
  }

  void set_aside(const std::string& key, const Json& value, std::string_view reason) {
    if (value.is_null()) return;
    result_.toml += fmt::format("# {} = {}\n", toml_key(key), toml_value(value));
    result_.notes.push_back(fmt::format("{} is commented out: {}", toml_key(key), reason));
  }

  bool has_hosted_server_;
  Imported result_;
};

bool is_deeper_than(const Json& value, int levels) {
  const auto goes_on = [levels](const Json& item) { return is_deeper_than(item, levels - 1); };
  return value.is_structured() && (levels == 0 || std::any_of(value.begin(), value.end(), goes_on));
}

Result<Json> parse_server_config(std::string_view text) {
  Json server = Json::parse(text);
  if (is_deeper_than(server, 8)) return fail("it is nested too deeply");
  for (const char* key : {"name", "type", "dependency_file"}) {
    if (!server.contains(key) || !server.at(key).is_string()) return fail("it has no string \"{}\"", key);
  }
  return server;
}

Result<Imported> convert(std::string_view json, const std::vector<std::string>& command) {
  Json server = TRY(parse_server_config(json));
  add_kernel_requirements(server);
  if (server.contains("sidecars")) keep_start_order(server["sidecars"]);
  if (!command.empty()) server["command"] = command;
  TomlWriter writer(!command.empty());
  writer.write_keys(server, Section::server);
  writer.write_tables(server, "assets", Section::asset);
  writer.write_tables(server, "sidecars", Section::sidecar);
  return writer.take();
}

}  // namespace

Result<Imported> import_workbench_json(std::string_view json, const std::vector<std::string>& command) {
  constexpr std::string_view context = "not the output of ServerConfig.model_dump_json()";
  try {
    auto imported = convert(json, command);
    return imported ? imported : Result<Imported>(Failed(imported.error().within(context)));
  } catch (const Json::parse_error& error) {
    // Its own message quotes the text, which may hold a signature.
    return fail("{}: invalid JSON at byte {}", context, error.byte);
  } catch (const Json::exception& error) {
    return fail("{}: {}", context, error.what());
  }
}

}  // namespace sidecard::config
