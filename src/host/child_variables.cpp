#include "host/child_variables.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"

namespace sidecard::host {
namespace {

// A trailing underscore stands for every name that starts that way.
bool is_among(std::string_view name, std::initializer_list<std::string_view> patterns) {
  return std::ranges::any_of(patterns, [name](std::string_view pattern) {
    return pattern.ends_with('_') ? name.starts_with(pattern) : name == pattern;
  });
}

bool is_set_by_systemd(std::string_view name) {
  return is_among(name, {"NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES",
                         "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "CREDENTIALS_DIRECTORY",
                         "MEMORY_PRESSURE_", "MANAGERPID"});
}

// These would lead another user into our own home and session.
bool is_personal(std::string_view name) {
  return is_among(name, {"XDG_", "SUDO_", "SSH_", "DBUS_SESSION_BUS_ADDRESS", "MAIL"});
}

void introduce(config::Variables& variables, const Account& account) {
  variables["HOME"] = account.home;
  variables["USER"] = variables["LOGNAME"] = account.name;
  variables.emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
}

// Clients differ in which spelling they read, so both get the same list.
void bypass_proxy_for_loopback(config::Variables& variables, const config::ServerSpec& spec) {
  std::vector<std::string> hosts;
  const auto add = [&hosts](std::string_view host) {
    if (std::ranges::find(hosts, host) == hosts.end()) hosts.emplace_back(host);
  };
  const std::string given = variables["no_proxy"] + "," + variables["NO_PROXY"];
  for (const auto host : split(given, ',')) add(trim(host));
  for (const char* host : {"localhost", "127.0.0.1", "::1"}) add(host);
  for (const auto& sidecar : spec.sidecars) add(sidecar.endpoint.host);
  // "*" means every host only when it stands alone.
  const bool everything = std::ranges::find(hosts, "*") != hosts.end();
  variables["no_proxy"] = variables["NO_PROXY"] = everything ? "*" : join(hosts, ",");
}

}  // namespace

config::Variables inherited_variables(const Account& account) {
  config::Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (name == text || is_set_by_systemd(name) || (!account.is_ours() && is_personal(name))) continue;
    variables.emplace(name, text.substr(name.size() + 1));
  }
  introduce(variables, account);
  return variables;
}

config::Variables session_variables(const config::Variables& from, const Account& account) {
  config::Variables variables;
  for (const auto& [name, value] : from) {
    if (is_among(name, {"PATH", "TERM", "LANG", "LANGUAGE", "LC_"})) variables.emplace(name, value);
  }
  introduce(variables, account);
  return variables;
}

config::Variables discovery_variables(const config::ServerSpec& spec, const Site& site) {
  config::Variables variables{{"MCP_ASSET_CACHE_DIR", site.cache_dir}};
  for (const auto& sidecar : spec.sidecars) {
    if (sidecar.endpoint.port != 0) variables[sidecar.url_env_var] = sidecar.endpoint.url();
  }
  return variables;
}

std::string expand(std::string_view text, const config::Variables& known) {
  std::string result;
  for (size_t start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
    const size_t end = std::min(text.find_first_of("$}", start + 2), text.size());
    const auto found = text.substr(end).starts_with('}')
                           ? known.find(std::string(text.substr(start + 2, end - start - 2)))
                           : known.end();
    if (found == known.end()) {
      result += text.substr(0, end);
      text.remove_prefix(end);
    } else {
      result.append(text.substr(0, start)).append(found->second);
      text.remove_prefix(end + 1);
    }
  }
  return result.append(text);
}

std::vector<std::string> expand(const std::vector<std::string>& words, const config::Variables& known) {
  std::vector<std::string> expanded;
  expanded.reserve(words.size());
  for (const auto& word : words) expanded.push_back(expand(word, known));
  return expanded;
}

void add_configured_variables(config::Variables& variables, const config::ServerSpec& spec,
                              const config::Variables& ours, const config::Variables& own_env) {
  variables["PYTHONUNBUFFERED"] = "1";
  for (const auto* env : {&spec.env, &own_env}) {
    for (const auto& [name, value] : *env) variables[name] = expand(value, ours);
  }
  bypass_proxy_for_loopback(variables, spec);
}

void add_server_variables(config::Variables& variables, const config::ServerSpec& spec,
                          const config::Variables& ours) {
  add_configured_variables(variables, spec, ours, {});
  for (const auto& [name, value] : ours) variables[name] = value;
}

}  // namespace sidecard::host
