#pragma once

#include <vector>

#include "session/capture.h"
#include "session/execution.h"

namespace sidecard::session {

// What a kernel has put out since the last result, in bounded memory.
class Transcript {
 public:
  explicit Transcript(uint64_t threshold)
      : out_(Capture::Keep::head, threshold), err_(Capture::Keep::both_ends, threshold) {}

  void set_threshold(uint64_t threshold);
  void add_output(int descriptor, std::string_view bytes);
  void add_tool_call(ToolCall call);
  void add_image_part(ImagePart part);
  void add_artifact(Artifact artifact);
  void add_value_part(std::string_view part);
  // A line from sidecard itself, which comes first in the standard error and is never cut.
  void add_note(std::string_view note);

  // Only the two streams.
  [[nodiscard]] Execution so_far() const;
  std::string take_value() { return std::exchange(value_, {}); }
  // The fields of a result that it knows.
  Execution finish() &&;

 private:
  Capture out_;
  Capture err_;
  std::string notes_;
  std::vector<ToolCall> calls_;
  size_t call_bytes_ = 0;
  size_t omitted_calls_ = 0;
  size_t failed_calls_ = 0;
  std::map<std::string, uint64_t> call_counts_;
  std::vector<Artifact> artifacts_;
  std::string value_;
  std::vector<ImagePart> images_;  // Each holds the parts so far, and whether the last has come.
  size_t omitted_images_ = 0;
};

}  // namespace sidecard::session
