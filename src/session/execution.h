#pragma once

#include <map>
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
  std::string options;              // Empty, or a JSON object on one line for python/workbench.py.
  bool is_query = false;  // Only its value is wanted, and the kernel's output is left for the next request.
  bool has_lost_variables = false;  // Its caller has to be told that the kernel is a new one.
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

// A file in the session's folder that the code has written.
struct Artifact {
  std::string name;
  uint64_t size_bytes = 0;
  std::string mime_type;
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
  std::map<std::string, uint64_t> tool_call_counts;  // By the tool's name, with those that were not recorded.
  std::vector<Image> images;
  std::vector<Artifact> artifacts;
  std::string value;  // What the request's options asked for. It should be JSON.
};

// Names the images, without their data.
Json as_json(const Execution& execution);

inline constexpr const char* cancelled_before_start = "the execution was cancelled before it began";

struct Tool {
  std::string signature;
  std::string summary;
};

}  // namespace sidecard::session
