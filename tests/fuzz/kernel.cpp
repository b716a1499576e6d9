// Whatever a kernel sends, the result is valid JSON in bounded memory. Each line of the input is a packet, or
// output if it begins with the descriptor 1 or 2.
#include "session/kernel.h"

#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "fuzz.h"
#include "mcp/results.h"
#include "session/transcript.h"

namespace sidecard::fuzz {
namespace {

// Few enough that the descriptors hold them all before they are read.
constexpr size_t most_lines = 64;
constexpr size_t most_bytes = 32768;

void send_as_kernel(std::string_view input, const std::vector<Fd>& ends) {
  std::vector<std::string_view> lines = split(input.substr(0, most_bytes), '\n');
  lines.resize(std::min(lines.size(), most_lines));
  for (const std::string_view line : lines) {
    const bool is_output = line.front() == '1' || line.front() == '2';
    REQUIRE(write_all(ends.at(is_output ? line.front() - '0' : 4).get(), line.substr(is_output ? 1 : 0)));
  }
}

}  // namespace

void run(std::string_view input) {
  const size_t threshold = input.size() % 16;
  session::Transcript transcript(threshold);
  std::optional<std::string> error;
  const auto kernel =
      session::Kernel::open({}, "",
                            {.ready = [] {},
                             .failed = [&](std::string cause) { error = std::move(cause); },
                             .started = [] {},
                             .output = std::bind_front(&session::Transcript::add_output, &transcript),
                             .tool_call = std::bind_front(&session::Transcript::add_tool_call, &transcript),
                             .image = std::bind_front(&session::Transcript::add_image_part, &transcript),
                             .artifact = std::bind_front(&session::Transcript::add_artifact, &transcript),
                             .value = std::bind_front(&session::Transcript::add_value_part, &transcript),
                             .finished = [&](std::optional<std::string> cause) { error = std::move(cause); }})
          .value();
  send_as_kernel(input, kernel->take_child_ends());
  kernel->drain();

  session::Execution execution = std::move(transcript).finish();
  execution.error = error;
  constexpr size_t longest_note = 192;
  REQUIRE(threshold == 0 ||
          std::max(execution.out.size(), execution.err.size()) <= 4 * threshold + longest_note);
  // dump() throws at bytes that are not UTF-8.
  mcp::condense(execution);
  const Json result = Json::parse(
      mcp::tool_result(mcp::execution_fields(execution, "own", ""), false, execution.images).dump());
  REQUIRE(Json::parse(result["content"][0]["text"].get<std::string>()) == result["structuredContent"]);
  for (const Json& call : result["structuredContent"]["tool_calls"]) {
    REQUIRE(call["args"].is_object() && call["result"].is_object() && call["timestamp"].is_number());
  }
  for (const Json& block : result["content"]) {
    REQUIRE(block["type"] == "text" || block["data"].get<std::string>().size() % 4 == 0);
  }
}

}  // namespace sidecard::fuzz
