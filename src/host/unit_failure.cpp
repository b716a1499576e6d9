#include "host/unit_failure.h"

#include <map>

#include "base/loop.h"
#include "host/bus.h"

namespace sidecard::host {

Result<std::optional<std::string>> failure_of_service(const std::string& unit, bool user) {
  const auto bus = Bus::connect(user, {[](const auto&) {}, [](const auto&, const auto&) {}, quit_loop});
  if (!bus) return std::nullopt;
  std::map<std::string, std::string> properties;
  const std::initializer_list<const char*> names{"Result", "StatusText"};
  for (const char* name : names) {
    (*bus)->call(request::GetProperty{unit, "Service", name}, [&, name](const Reply& reply) {
      properties[name] = reply.ok() ? reply.text : "";
      if (properties.size() == names.size()) quit_loop();
    });
  }
  Timer patience(quit_loop);
  patience.fire_in(2s);
  run_loop();
  if (properties.size() < names.size()) return fail("systemd does not answer");

  const std::string& result = properties["Result"];
  if (result.empty() || result == "success") return std::nullopt;
  // A process that was killed had no time to say why.
  const bool has_last_words = result == "exit-code" && !properties["StatusText"].empty();
  return has_last_words ? properties["StatusText"] : "systemd reports the result " + result;
}

}  // namespace sidecard::host
