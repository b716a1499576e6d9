#include "deployment/gateway_plan.h"

#include <gnutls/gnutls.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/shared_library.h"

namespace sidecard::deployment {
namespace {

constexpr const char* gateway_user = "sidecard-gateway";

// A device or a pipe could block the supervisor.
Result<std::string> read_pem(std::string_view key, const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return fail("{}: {} is not a file", key, path);
  Result<std::string> text = read_file(path, size_t{1} << 20);
  if (!text) return Failed(text.error().within(key));
  return text;
}

// With the library that the gateway uses, so that it accepts whatever passes here.
Result<> check_key_pair(lifecycle::GatewaySite& site) {
  const auto library = TRY(SharedLibrary::open("libgnutls.so.30"));
  decltype(&gnutls_certificate_allocate_credentials) allocate = nullptr;
  decltype(&gnutls_certificate_set_x509_key_mem) load = nullptr;
  decltype(&gnutls_certificate_free_credentials) release = nullptr;
  decltype(&gnutls_strerror) describe = nullptr;
  TRY(library.bind(allocate, "gnutls_certificate_allocate_credentials"));
  TRY(library.bind(load, "gnutls_certificate_set_x509_key_mem"));
  TRY(library.bind(release, "gnutls_certificate_free_credentials"));
  TRY(library.bind(describe, "gnutls_strerror"));

  const auto datum_of = [](std::string& text) {
    return gnutls_datum_t{reinterpret_cast<unsigned char*>(text.data()), static_cast<unsigned>(text.size())};
  };
  const gnutls_datum_t certificate = datum_of(site.certificate);
  const gnutls_datum_t key = datum_of(site.key);
  gnutls_certificate_credentials_t credentials = nullptr;
  if (allocate(&credentials) < 0) return fail("GnuTLS cannot start");
  const int code = load(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
  release(credentials);
  if (code >= 0) return {};
  return fail("tls_certificate and tls_key must be a pair in PEM files, without a passphrase: {}",
              describe(code));
}

}  // namespace

Result<config::Account> gateway_account() {
  if (geteuid() != 0)
    return config::Account{.name = std::to_string(geteuid()), .uid = geteuid(), .gid = getegid()};
  const passwd* entry = getpwnam(gateway_user);
  if (entry == nullptr)
    return fail("gateway: there is no user \"{}\"; run systemd-sysusers to create it", gateway_user);
  return config::Account{.name = gateway_user, .uid = entry->pw_uid, .gid = entry->pw_gid, .home = "/"};
}

Result<lifecycle::GatewaySite> plan_gateway(const config::GatewaySpec& gateway, const config::Site& site) {
  if (site.session_user.uid == 0)
    return fail("gateway: its callers' code would run as root; set session_user to an unprivileged user");
  lifecycle::GatewaySite planned;
  planned.account = TRY(gateway_account());
  const uid_t uid = planned.account.uid;
  if (geteuid() == 0 && (uid == site.user.uid || uid == site.session_user.uid))
    return fail("gateway: {} is for the gateway alone; choose another user and session_user", gateway_user);
  if (!gateway.tls_key) return planned;
  planned.certificate = TRY(read_pem("tls_certificate", *gateway.tls_certificate));
  planned.key = TRY(read_pem("tls_key", *gateway.tls_key));
  TRY(check_key_pair(planned));
  return planned;
}

}  // namespace sidecard::deployment
