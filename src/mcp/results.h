#pragma once

#include <string>

#include "base/json_fwd.h"
#include "mcp/batches.h"

// What the tools answer, in a size that a model can take.
namespace sidecard::mcp {

// Keeps the first tool calls and the first failed ones, and shortens what they hold.
void condense(session::Execution& execution);

// The result of a tool, which has these fields as text and as structured content.
Json tool_result(Json fields, bool is_error = false, const std::vector<session::Image>& images = {});
Json tool_error(const std::string& message);

// `base_url` is the gateway's, or empty.
Json execution_fields(const session::Execution& execution, const std::string& session_id,
                      const std::string& base_url);
// With the result if it has one, and else with the output so far.
Json job_fields(const Job& job, const session::Execution& so_far, const std::string& base_url);
Json batch_fields(const Batch& batch, const std::string& base_url);

}  // namespace sidecard::mcp
