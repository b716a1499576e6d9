#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/endpoint.h"

namespace sidecard::config {

// An OpenID Connect provider, and what its tokens must say.
struct ProviderSpec {
  std::vector<std::string> issuers;  // The first publishes the keys. Any others are its other names.
  std::vector<std::string> audiences;
  std::map<std::string, std::string> required_claims;

  bool operator==(const ProviderSpec&) const = default;
};

struct GatewaySpec {
  Endpoint listen;
  std::optional<std::string> tls_certificate;  // Paths: both or neither.
  std::optional<std::string> tls_key;
  bool plain_http = false;
  std::optional<std::string> public_url;  // Without a slash at the end.
  std::optional<ProviderSpec> provider;
  unsigned max_connections = 4096;
  uint64_t max_upload_mb = 10240;

  [[nodiscard]] std::string listen_url() const {
    return (tls_key ? "https://" : "http://") + listen.authority();
  }
  bool operator==(const GatewaySpec&) const = default;
};

}  // namespace sidecard::config
