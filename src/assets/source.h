#pragma once

#include <string>
#include <vector>

#include "config/specs.h"

// What can be told from the text of an asset's source, without loading libcurl. Nothing here decides who gets
// a secret: see Url.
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

// Changes with the source, but not when only its signature or password is renewed. Records on disk hold it,
// so the value for a source must never change.
std::string source_identity(const config::AssetSpec& asset);

}  // namespace sidecard::assets
