#pragma once

#include <optional>

#include "base/json.h"
#include "support/system_test.h"

namespace sidecard::test {

// `sidecard mcp lab`, which is also how a test gets a kernel that lasts.
class McpClient {
 public:
  explicit McpClient(const std::string& command = "sidecard mcp lab");

  // Each returns the request's id.
  int send(const std::string& method, const Json& params);
  int begin(const std::string& code, Json more_arguments = Json::object());

  Json receive();
  // The structured content of the next response.
  Json result() { return receive().at("result").at("structuredContent"); }
  Json call(const std::string& tool, const Json& arguments);
  Json execute(const std::string& code, Json more_arguments = Json::object());
  std::string output_of(const std::string& code);
  // The same, without the space around it.
  std::string printed(const std::string& code) { return std::string(trim(output_of(code))); }
  void cancel(int id);

  Process& process() { return process_; }

 private:
  Process process_;
  int last_id_ = 0;
};

// Runs the system's server "lab": one sidecar, and the module lab_tools.py for `tools` to name.
class SessionTest : public SystemTest {
 protected:
  void start(const std::string& keys = "", const std::vector<std::string>& sidecar_flags = {});
  [[nodiscard]] std::string config(const std::string& keys, const std::vector<std::string>& flags = {}) const;
  [[nodiscard]] const Server& server() const { return server_.value(); }
  [[nodiscard]] bool has_sessions(size_t count) const;
  [[nodiscard]] bool appears(const std::string& scratch_file) const;

  // The command line that runs a bash script as a session, or in the one of that name.
  static std::string session(const std::string& script, const std::string& name = "");
  // What `sidecard eval --json` prints.
  static Json eval(const std::string& code, const std::string& options = "");
  // Python that creates a scratch file, and Python that waits for one.
  [[nodiscard]] std::string touch(const std::string& name) const;
  [[nodiscard]] std::string await(const std::string& name) const;

  const uint16_t port_ = free_port();

 private:
  std::optional<Server> server_;
};

// A member of the group "chemists".
User chemist();

// A string of a result, for matchers.
inline std::string field(const Json& result, const char* name) {
  return result.at(name).is_string() ? result.at(name).get<std::string>() : result.dump();
}

}  // namespace sidecard::test
