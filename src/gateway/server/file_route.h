#pragma once

#include <string>

#include "gateway/server/exchange.h"
#include "gateway/server/text.h"

namespace sidecard::gateway {

// GET and PUT of the files in a session's folder, through a helper; see gateway/file_helper.h.
class FileRoute {
 public:
  void serve(const ExchangePtr& exchange, const std::string& owner, const FileAddress& address,
             uint64_t largest_upload);

 private:
  Quota helpers_{"file transfers", 64, 256};
};

}  // namespace sidecard::gateway
