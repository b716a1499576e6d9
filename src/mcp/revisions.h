#pragma once

#include <algorithm>
#include <array>

#include "mcp/json_rpc.h"

namespace sidecard::mcp {

struct HandshakeRevision {
  const char* version;
  JsonRpc::Dialect dialect;
};

inline constexpr const char* stateless_version = "2026-07-28";
// Newest first.
inline constexpr std::array handshake_revisions{
    HandshakeRevision{"2025-11-25", {}},
    HandshakeRevision{"2025-06-18", {.unknown_id_is_null = true}},
    HandshakeRevision{"2025-03-26", {.has_batches = true, .unknown_id_is_null = true}},
    HandshakeRevision{"2024-11-05", {.unknown_id_is_null = true}},
};

inline constexpr const char* version_key = "io.modelcontextprotocol/protocolVersion";
inline constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";

// Null if there is none.
inline const HandshakeRevision* handshake_revision(const Json& version) {
  const auto* const found =
      std::ranges::find_if(handshake_revisions, [&](const auto& each) { return version == each.version; });
  return found == handshake_revisions.end() ? nullptr : found;
}

}  // namespace sidecard::mcp
