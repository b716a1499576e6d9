#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct evp_md_ctx_st;

namespace sidecard::assets {

// Opens libcrypto on the first call.
Result<> load_sha256();

// Only after load_sha256() has succeeded.
class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  std::string finish();  // 64 lower-case hex digits.

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace sidecard::assets
