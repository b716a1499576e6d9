#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "base/quantity.h"
#include "base/result.h"
#include "session/server_info.h"

namespace sidecard::session {

struct Request {
  std::string code;
  std::string description;
  std::optional<double> timeout_s;  // Positive. Absent: the server's default.
};

struct ToolCall {
  std::string tool_name;
  std::string args;  // Both are the text of a JSON object.
  std::string result;
  double duration_ms = 0;
  std::optional<std::string> error;
  double timestamp = 0;
};

// A picture that the code showed.
struct Image {
  std::string path;  // Of its file, as the kernel says. Only to be shown, never opened.
  std::string mime_type;
  std::string base64;  // Empty if the result has only the file's name.
};

// An image is larger than a packet, so a kernel sends its `base64` in parts.
struct ImagePart {
  Image image;
  bool is_last = true;
};

// What came of a request.
struct Execution {
  std::string description;
  std::string out;
  std::string err;
  Duration time{};
  std::optional<std::string> error;
  bool error_is_printed = false;  // It is an exception, whose traceback is in `err`.
  std::vector<ToolCall> tool_calls;
  std::vector<Image> images;
};

// Names the images, without their data.
Json as_json(Execution execution);

// The JSON Schema of that.
Json execution_schema();

struct Tool {
  std::string signature;
  std::string summary;
};

// Runs code in a lasting kernel. No callback comes from inside the call that takes it.
class Runner {
 public:
  virtual ~Runner() = default;

  // As last heard from the server, which may have been reloaded or restarted.
  [[nodiscard]] virtual const ServerInfo& server_info() const = 0;
  // One at a time.
  virtual void execute(Request request, std::function<void(Execution)> done) = 0;
  // Ends the current execution early. Its `done` still comes.
  virtual void cancel() = 0;
  virtual void list_tools(std::function<void(const Result<std::vector<Tool>>&)> done) = 0;
};

}  // namespace sidecard::session
