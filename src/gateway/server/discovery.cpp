#include "assets/curl.h"
#include "base/json.h"
#include "config/url.h"
#include "control/framing.h"
#include "gateway/server/provider.h"
#include "host/fork.h"

namespace sidecard::gateway {
namespace {

using assets::curl;

// Two of these fit into the time that a caller without a checked token may stay.
constexpr long seconds_for_a_document = 4;
constexpr size_t largest_document = size_t{1} << 20;

size_t append_to_document(const char* bytes, size_t /*one*/, size_t size, void* target) {
  std::string& document = *static_cast<std::string*>(target);
  if (document.size() + size > largest_document) return 0;
  document.append(bytes, size);
  return size;
}

bool is_on_loopback(const std::string& url) {
  const auto parts = config::split_url(url);
  return parts && parts->user.empty() && config::loopback_host(parts->host);
}

// Follows no redirect, which could lead away from TLS.
Result<Json> fetch_document(const std::string& url) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl().easy_init(), curl().easy_cleanup);
  std::string document;
  curl().easy_setopt(handle.get(), CURLOPT_URL, url.c_str());
  curl().easy_setopt(handle.get(), CURLOPT_TIMEOUT, seconds_for_a_document);
  curl().easy_setopt(handle.get(), CURLOPT_USERAGENT, "sidecard");
  curl().easy_setopt(handle.get(), CURLOPT_WRITEFUNCTION, append_to_document);
  curl().easy_setopt(handle.get(), CURLOPT_WRITEDATA, &document);
  if (is_on_loopback(url)) curl().easy_setopt(handle.get(), CURLOPT_PROXY, "");
  if (const CURLcode code = curl().easy_perform(handle.get()); code != CURLE_OK)
    return fail("{}: {}", url, curl().easy_strerror(code));
  long status = 0;
  curl().easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) return fail("{}: status {}", url, status);
  Result<Json> parsed = control::parse_message(document);
  if (!parsed) return Failed(parsed.error().within(url));
  return parsed;
}

Result<Json> discover_keys(const std::string& issuer) {
  TRY(assets::load_curl());
  const std::string root = issuer.substr(0, issuer.find_last_not_of('/') + 1);
  const Json description = TRY(fetch_document(root + "/.well-known/openid-configuration"));
  if (const Json& named = member_of(description, "issuer"); named != issuer)
    return fail("it calls itself {}; set issuer to exactly that", to_text(named));
  const Json& address = member_of(description, "jwks_uri");
  const std::string url = address.is_string() ? address.get<std::string>() : "";
  const bool is_local = url.starts_with("http://") && is_on_loopback(url) && is_on_loopback(issuer);
  if (!url.starts_with("https://") && !is_local) return fail("its jwks_uri is not an https:// URL");
  return fetch_document(url);
}

}  // namespace

void fetch_keys(const std::string& issuer, std::function<void(Result<std::string>)> done) {
  const auto work = [&issuer] {
    const Result<Json> keys = discover_keys(issuer);
    return keys ? "+" + to_text(*keys) : "-" + keys.error().message;
  };
  host::run_in_helper(work, [done = std::move(done)](const Result<std::string>& text) {
    if (!text) return done(Failed(text.error()));
    done(text->starts_with('+') ? Result<std::string>(text->substr(1)) : fail("{}", text->substr(1)));
  });
}

}  // namespace sidecard::gateway
