#include "mcp/results.h"

#include <algorithm>

#include "base/json.h"
#include "control/framing.h"
#include "mcp/resources.h"
#include "session/capture.h"

namespace sidecard::mcp {
namespace {

constexpr size_t first_calls = 20;
constexpr size_t first_failed_calls = 5;
// In characters, for all that a reply shows of the kind. It holds each twice, and once escaped.
constexpr size_t call_budget = 3000;
constexpr size_t batch_budget = 30000;

std::string cut(const std::string& text, size_t limit,
                session::Capture::Keep keep = session::Capture::Keep::head) {
  session::Capture capture(keep, limit);
  capture.append(text);
  return std::move(capture).text();
}

std::string start_of(const std::string& text, size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && (static_cast<unsigned char>(text[bytes]) & 0xc0) == 0x80) --bytes;
  return text.substr(0, bytes) + "…";
}

void shorten_object(std::string& object, size_t limit) {
  if (object.size() <= limit) return;
  std::string start = start_of(object, limit);
  std::ranges::replace(start, '"', '\'');  // Escaped twice, each would take four bytes.
  object = to_text({{"truncated", start}});
}

Json value_of(const session::Execution& execution, size_t limit) {
  if (execution.value.size() > limit) return cut(execution.value, limit);
  return control::parse_message(execution.value).value_or(Json());
}

Json artifacts_of(const session::Execution& execution, const std::string& session_id,
                  const std::string& base_url) {
  Json artifacts = Json::array();
  for (const session::Artifact& artifact : execution.artifacts) {
    Json fields = {{"name", artifact.name},
                   {"size_bytes", artifact.size_bytes},
                   {"mime_type", artifact.mime_type},
                   {"uri", resource_uri(session_id, artifact.name)}};
    if (!base_url.empty()) fields["url"] = base_url + file_path(session_id, artifact.name);
    artifacts.push_back(std::move(fields));
  }
  return artifacts;
}

// Only what it has, within `share` characters of each kind. check_job has the rest.
Json brief_execution(const Job& job, const session::Execution& result, size_t share,
                     const std::string& base_url) {
  Json fields = {{"success", !result.error}};
  if (result.error) fields["error"] = start_of(*result.error, share);
  if (!result.out.empty()) fields["stdout"] = cut(result.out, share);
  if (!result.err.empty()) fields["stderr"] = cut(result.err, share, session::Capture::Keep::both_ends);
  if (!result.tool_call_counts.empty()) fields["tool_call_counts"] = result.tool_call_counts;
  if (!result.artifacts.empty()) {
    Json artifacts = artifacts_of(result, job.session_id(), base_url);
    constexpr size_t characters_of_one = 250;
    while (artifacts.size() > 1 + (share / characters_of_one)) artifacts.erase(artifacts.size() - 1);
    fields["artifact_count"] = result.artifacts.size();
    fields["artifacts"] = std::move(artifacts);
  }
  return fields;
}

}  // namespace

void condense(session::Execution& execution) {
  std::vector<session::ToolCall> kept;
  size_t failed = 0;
  for (session::ToolCall& call : execution.tool_calls) {
    const bool is_early_failure = call.error && ++failed <= first_failed_calls;
    if (kept.size() < first_calls || is_early_failure) kept.push_back(std::move(call));
  }
  for (session::ToolCall& call : kept) {
    const size_t share = call_budget / 2 / kept.size();
    shorten_object(call.args, share);
    shorten_object(call.result, share);
    if (call.error) call.error = start_of(*call.error, 2 * share);
  }
  execution.tool_calls = std::move(kept);
}

Json tool_result(Json fields, bool is_error, const std::vector<session::Image>& images) {
  Json content = Json::array({{{"type", "text"}, {"text", to_text(fields)}}});
  for (const session::Image& image : images) {
    if (!image.base64.empty())
      content.push_back({{"type", "image"}, {"mimeType", image.mime_type}, {"data", image.base64}});
  }
  return {{"content", std::move(content)}, {"structuredContent", std::move(fields)}, {"isError", is_error}};
}

Json tool_error(const std::string& message) {
  return tool_result({{"success", false}, {"error", message}}, true);
}

Json execution_fields(const session::Execution& execution, const std::string& session_id,
                      const std::string& base_url) {
  Json fields = session::as_json(execution);
  fields["session_id"] = session_id.empty() ? Json() : Json(session_id);
  fields["tool_call_counts"] = execution.tool_call_counts;
  fields["artifacts"] = artifacts_of(execution, session_id, base_url);
  return fields;
}

Json job_fields(const Job& job, const session::Execution& so_far, const std::string& base_url) {
  Json fields = {{"session_id", job.session_id()}, {"stdout", so_far.out}, {"stderr", so_far.err}};
  if (const auto& result = job.result()) {
    fields = execution_fields(*result, job.session_id(), base_url);
    if (!result->value.empty()) fields["result"] = value_of(*result, SIZE_MAX);
  }
  fields.update(
      {{"job_id", job.id()}, {"status", job.status()}, {"elapsed_seconds", to_seconds(job.elapsed())}});
  return fields;
}

Json batch_fields(const Batch& batch, const std::string& base_url) {
  const size_t share = batch_budget / 3 / batch.jobs().size();
  std::map<std::string, size_t> counts{{"running", 0}, {"completed", 0}, {"failed", 0}};
  Json jobs = Json::array();
  for (const auto& job : batch.jobs()) {
    ++counts[job->status()];
    Json fields = {{"job_id", job->id()},
                   {"session_id", job->session_id()},
                   {"status", job->status()},
                   {"input_index", jobs.size()}};
    if (const auto& result = job->result()) {
      fields["result"] = value_of(*result, 2 * share);
      fields["execution"] = brief_execution(*job, *result, share, base_url);
    }
    jobs.push_back(std::move(fields));
  }
  const char* status =
      counts["running"] > 0 ? "running" : (counts["failed"] > 0 ? "partial_failure" : "completed");
  Json fields = {
      {"batch_id", batch.id()}, {"status", status}, {"total", jobs.size()}, {"jobs", std::move(jobs)}};
  fields.update(Json(counts));
  return fields;
}

}  // namespace sidecard::mcp
