#pragma once

#include <map>
#include <mutex>

#include "assets/order.h"

namespace sidecard::assets {

// Fills in the tokens from token_file and token_credential, which the job's user may not be able to read.
void attach_tokens(std::vector<OrderedAsset>& assets);

// A job's bearer tokens. Assets with the same token_command share one run of it.
class Tokens {
 public:
  explicit Tokens(Duration timeout) : timeout_(timeout) {}

  // Empty for an asset without one. If a server has `refused` the token, the command runs again.
  Result<std::string> get(const OrderedAsset& asset, const std::string& refused = "");

 private:
  Duration timeout_;
  std::mutex mutex_;
  std::map<std::vector<std::string>, std::string> printed_;
};

}  // namespace sidecard::assets
