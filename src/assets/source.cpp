#include "assets/source.h"

#include <algorithm>
#include <array>

#include "assets/tree.h"
#include "base/text.h"
#include "config/url.h"

namespace sidecard::assets {
namespace {

config::UrlParts parts_of(std::string_view url) {
  return config::split_url(url).value_or(config::UrlParts{});
}

// With its question mark.
std::string_view query_of(std::string_view url) {
  url = url.substr(0, url.find('#'));
  return url.substr(std::min(url.find('?'), url.size()));
}

std::vector<std::string_view> parameters_of(std::string_view url) {
  const std::string_view query = query_of(url);
  return split(query.substr(query.empty() ? 0 : 1), '&');
}

std::string base_of(const config::UrlParts& url) {
  const bool is_ipv6 = url.host.find(':') != std::string::npos;
  return fmt::format("{}://{}{}{}", url.scheme, is_ipv6 ? "[" + url.host + "]" : url.host,
                     url.port.empty() ? "" : ":", url.port);
}

// An IP address cannot name the account, so the path does, as it does for Azure's own clients.
std::string endpoint_base(std::string_view endpoint, std::string_view account) {
  const config::UrlParts url = parts_of(endpoint);
  const std::string_view path = url.path.substr(0, url.path.find_last_not_of('/') + 1);
  const bool adds_account = path.empty() && (url.host == "localhost" || canonical_ip(url.host));
  return adds_account ? fmt::format("{}/{}", base_of(url), account) : base_of(url).append(path);
}

// The parameters of Azure's shared access signatures, and of S3's and Google's signed URLs.
bool is_signing_parameter(std::string_view parameter, bool has_sas) {
  constexpr auto sas = std::to_array<std::string_view>(
      {"sig", "sv",  "ss",  "srt", "sp",  "se",  "st",    "sip",   "spr",   "sr",    "si",
       "sdd", "ses", "skt", "ske", "sks", "skv", "skoid", "sktid", "saoid", "suoid", "scid"});
  const std::string name = config::lower_case(parameter.substr(0, parameter.find('=')));
  return name.starts_with("x-amz-") || name.starts_with("x-goog-") ||
         (has_sas && std::ranges::count(sas, name) > 0);
}

}  // namespace

std::string escape_url(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    escaped += byte > ' ' && byte <= '~' ? std::string(1, character) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

Address address_of(const config::AssetSpec& asset) {
  config::UrlParts url = parts_of(asset.source);
  if (!config::is_in_azure(url)) {
    // A host name with accents is libcurl's to encode.
    const size_t path_at = std::min(asset.source.find('/', url.scheme.size() + 3), asset.source.size());
    return {asset.source.substr(0, path_at) + escape_url(asset.source.substr(path_at))};
  }
  const std::string account = url.host.substr(0, url.host.find('.'));
  const std::string container = url.scheme == "abfss" ? fmt::format("/{}", url.user) : "";
  if (url.scheme == "az") url.host = account + ".blob.core.windows.net";
  if (!url.is_http()) url.scheme = "https";
  // A Data Lake account serves the same files at its blob endpoint.
  if (const size_t dfs = url.host.find(".dfs."); dfs != std::string::npos) url.host.replace(dfs, 4, ".blob");
  const std::string base = asset.endpoint ? endpoint_base(*asset.endpoint, account) : base_of(url);
  return {base + escape_url(fmt::format("{}{}{}", container, url.path, query_of(asset.source))), true};
}

std::string source_identity(const config::AssetSpec& asset) {
  if (is_local(asset)) return fingerprint(asset.source);
  const std::string url = address_of(asset).url;
  const std::vector<std::string_view> parameters = parameters_of(url);
  const bool has_sas = std::ranges::any_of(parameters, [](auto each) { return each.starts_with("sig="); });
  const config::UrlParts parts = parts_of(url);
  std::string identity = base_of(parts).append(parts.path);
  for (const std::string_view parameter : parameters) {
    if (!is_signing_parameter(parameter, has_sas)) identity += fmt::format("&{}", parameter);
  }
  return fingerprint(identity);
}

}  // namespace sidecard::assets
