#include "assets/sha256.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

#include "base/shared_library.h"

namespace sidecard::assets {
namespace {

struct Crypto {
  decltype(&EVP_MD_CTX_new) make = nullptr;
  decltype(&EVP_MD_CTX_free) release = nullptr;
  decltype(&EVP_DigestInit_ex) init = nullptr;
  decltype(&EVP_DigestUpdate) update = nullptr;
  decltype(&EVP_DigestFinal_ex) finish = nullptr;
  EVP_MD* algorithm = nullptr;
};

Crypto crypto;

Result<> bind_crypto() {
  const auto library = TRY(SharedLibrary::open("libcrypto.so.3"));
  decltype(&EVP_MD_fetch) fetch = nullptr;
  TRY(library.bind(fetch, "EVP_MD_fetch"));
  TRY(library.bind(crypto.make, "EVP_MD_CTX_new"));
  TRY(library.bind(crypto.release, "EVP_MD_CTX_free"));
  TRY(library.bind(crypto.init, "EVP_DigestInit_ex"));
  TRY(library.bind(crypto.update, "EVP_DigestUpdate"));
  TRY(library.bind(crypto.finish, "EVP_DigestFinal_ex"));
  crypto.algorithm = fetch(nullptr, "SHA256", nullptr);
  if (crypto.algorithm == nullptr) return fail("OpenSSL offers no SHA-256; check openssl.cnf");
  return {};
}

}  // namespace

Result<> load_sha256() {
  static const Result<> loaded = bind_crypto();
  return loaded;
}

Sha256::Sha256() : context_(crypto.make(), crypto.release) {
  crypto.init(context_.get(), crypto.algorithm, nullptr);
}

void Sha256::add(std::string_view bytes) {
  crypto.update(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
  std::array<unsigned char, 32> digest{};
  crypto.finish(context_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace sidecard::assets
