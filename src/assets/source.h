#pragma once

#include <string>
#include <vector>

#include "config/specs.h"

// What can be told from the text of an asset's source.
namespace sidecard::assets {

inline bool is_local(const config::AssetSpec& asset) {
  return asset.source.starts_with('/');
}

struct Address {
  std::string url;  // http or https
  bool is_azure = false;
};

// Escapes spaces and accents. Escapes that are there already stay.
std::string escape_url(std::string_view text);

// For a source that is not local.
Address address_of(const config::AssetSpec& asset);

// Changes with the source, but not when only its signature or password is renewed.
std::string source_identity(const config::AssetSpec& asset);

// Without the password and the query, and so fit for a message.
std::string public_url(std::string_view url);

// "https://example.org:443", and its "example.org".
std::string origin_of(std::string_view url);
std::string host_of(std::string_view url);

// `url` with the user and password of `source`, unless it has its own.
std::string with_login_of(std::string_view source, std::string url);

// The parts of a URL that a server's message must not repeat.
std::vector<std::string> secrets_in(std::string_view url);

}  // namespace sidecard::assets
