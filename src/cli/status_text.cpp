#include "cli/status_text.h"

#include <fmt/chrono.h>
#include <pwd.h>

#include <ctime>
#include <map>

#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "control/failure_text.h"
#include "terminal/table.h"

namespace sidecard::cli {
namespace {

std::string text_in(const Json& object, const char* name) {
  const Json& value = member_of(object, name);
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string bytes_in(const Json& object, const char* name) {
  return member_of(object, name).is_number() ? format_bytes(member_of(object, name)) : "";
}

std::string seconds_in(const Json& object, const char* name) {
  return member_of(object, name).is_number() ? format_duration(from_seconds(member_of(object, name))) : "";
}

std::string percent_in(const Json& object, const char* name) {
  return member_of(object, name).is_number() ? fmt::format("{:.0f}%", member_of(object, name).get<double>())
                                             : "";
}

Style style_of(const std::string& state) {
  if (state == "ready") return Style::green;
  if (state == "idle" || state == "stopped") return Style::dim;
  return state == "failed" || state == "degraded" || state == "backoff" || state == "unknown" ? Style::red
                                                                                              : Style::yellow;
}

// One character for each sixteenth of the limit: # anonymous, = mapped, - cache.
Cell memory_bar(const Json& memory, const Json& limit) {
  constexpr uint64_t width = 16;
  if (!limit.is_number() || limit == 0) return {};
  const uint64_t whole = limit;
  std::string bar;
  uint64_t used = 0;
  for (const auto& [name, mark] :
       {std::pair("anonymous_bytes", '#'), std::pair("mapped_bytes", '='), std::pair("cache_bytes", '-')}) {
    used += memory.value(name, uint64_t{0});
    bar.resize(std::min(width, ((used * width) + (whole / 2)) / whole), mark);
  }
  const bool is_tight = (used - memory.value("cache_bytes", uint64_t{0})) > whole / 10 * 9;
  return {fmt::format("[{:<{}}] {}", bar, width, format_bytes(whole)), is_tight ? Style::red : Style::plain};
}

std::string heading_of(const Json& status, const Screen& screen) {
  const std::string state = text_in(status, "state");
  if (!status.contains("pid")) return screen.paint({text_in(status, "summary"), style_of(state)}) + "\n";
  std::string text = fmt::format("{}: {}\n", screen.paint({text_in(status, "name"), Style::bold}),
                                 screen.paint({text_in(status, "summary"), style_of(state)}));
  const std::string description = text_in(status, "description");
  if (!trim(description).empty())
    text += fmt::format("  {}\n", printable(split(trim(description), '\n').front()));
  const std::string limit = bytes_in(status, "memory_max_bytes");
  return text +
         fmt::format("  up {}, pid {}, {}{}{}, {}\n", seconds_in(status, "uptime_s"), text_in(status, "pid"),
                     bytes_in(status, "memory_bytes"), limit.empty() ? "" : " of " + limit,
                     member_of(status, "memory_source") == "pss" ? " (summed PSS: no memory controller)" : "",
                     member_of(status, "slice").is_null() ? "without systemd"
                                                          : "in " + printable(text_in(status, "slice")));
}

std::string process_table(const Json& services, const Screen& screen) {
  std::vector<std::vector<Cell>> rows;
  for (const Json& service : services) {
    const std::string state = text_in(service, "state");
    rows.push_back({{text_in(service, "name")},
                    {state, style_of(state)},
                    {text_in(service, "url")},
                    {text_in(service, "pid")},
                    {seconds_in(service, "uptime_s")},
                    {seconds_in(service, "load_time_s")},
                    {text_in(service, "restarts")},
                    {seconds_in(service, "cpu_s")},
                    {text_in(member_of(service, "traffic"), "calls")}});
  }
  return table({"SIDECAR", "STATE", "URL", "PID", "UP", "LOAD", "RESTARTS", "CPU", "CALLS"}, rows, screen);
}

std::string memory_table(const Json& status, const Json& services, const Screen& screen) {
  const bool is_pss = member_of(status, "memory_source") == "pss";
  std::vector<std::vector<Cell>> rows;
  for (const Json& service : services) {
    const Json& memory = member_of(service, "memory");
    if (memory.is_null()) continue;
    const Json& own_limit =
        member_of(memory, member_of(memory, "max_bytes").is_null() ? "high_bytes" : "max_bytes");
    const std::string pressure = percent_in(memory, "pressure");
    rows.push_back(
        {{text_in(service, "name")},
         {bytes_in(service, "memory_bytes")},
         memory_bar(memory, own_limit.is_null() ? member_of(status, "memory_max_bytes") : own_limit),
         {bytes_in(memory, "anonymous_bytes")},
         {bytes_in(memory, "mapped_bytes")},
         {is_pss ? "" : bytes_in(memory, "cache_bytes")},
         {bytes_in(memory, "peak_bytes")},
         {pressure.empty() ? ""
                           : fmt::format("mem {} cpu {}", pressure, percent_in(service, "cpu_pressure"))}});
  }
  return table({"SIDECAR", is_pss ? "PSS" : "MEMORY", "LIMIT", "ANON", "MAPPED", "CACHE", "PEAK", "PRESSURE"},
               rows, screen);
}

std::string user_name_of(uid_t uid) {
  const passwd* entry = getpwuid(uid);
  return entry != nullptr ? entry->pw_name : std::to_string(uid);
}

std::string session_table(const Json& sessions, const Screen& screen) {
  std::map<uid_t, std::string> callers;  // A look-up may go over the network.
  std::vector<std::vector<Cell>> rows;
  for (const Json& session : sessions) {
    const auto [caller, is_new] = callers.try_emplace(session.at("caller").get<uid_t>());
    if (is_new) caller->second = user_name_of(caller->first);
    rows.push_back({{text_in(session, "id")},
                    {text_in(session, "pid")},
                    {caller->second},
                    {seconds_in(session, "uptime_s")},
                    {bytes_in(session, "memory_bytes")},
                    {text_in(session, "command")}});
  }
  return table({"SESSION", "PID", "CALLER", "UP", "MEMORY", "COMMAND"}, rows, screen);
}

std::string remarks_on(const Json& service, const Screen& screen) {
  const std::string name = text_in(service, "name");
  std::string text;
  if (const std::string probe = service.value("last_probe", ""); !probe.empty()) {
    text += screen.paint({fmt::format("{}'s last probe: {}", name, probe), Style::yellow}) + "\n";
  }
  if (const Json& memory = member_of(service, "memory"); member_of(memory, "throttled") > 0) {
    text += screen.paint({fmt::format("{} was throttled {} at memory_high = {}", name,
                                      counted(memory["throttled"], "time"), bytes_in(memory, "high_bytes")),
                          Style::yellow}) +
            "\n";
  }
  if (const Json& unload = member_of(service, "last_unload"); !unload.is_null()) {
    text +=
        printable(fmt::format("{} was last unloaded because it {}", name, text_in(unload, "message"))) + "\n";
  }
  if (const Json& failure = member_of(service, "last_failure"); !failure.is_null()) {
    const auto when = static_cast<std::time_t>(failure.value("time", 0.0));
    const std::string headline =
        fmt::format("{:%F %T}: {} {}", *std::localtime(&when), name, text_in(failure, "message"));
    text += screen.paint({headline, Style::red}) + control::failure_details(failure) + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

}  // namespace

std::string status_text(const Json& status, const Screen& screen) {
  Json services = member_of(status, "sidecars");
  if (member_of(status, "hosted_server").is_object()) services.push_back(status["hosted_server"]);
  std::string text = heading_of(status, screen) + process_table(services, screen) +
                     memory_table(status, services, screen) +
                     session_table(member_of(status, "sessions"), screen);
  for (const Json& service : services) text += remarks_on(service, screen);
  return text;
}

}  // namespace sidecard::cli
