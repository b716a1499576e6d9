#pragma once

#include "base/result.h"

namespace sidecard {

// A library that is opened when first needed and stays for the life of the process.
class SharedLibrary {
 public:
  static Result<SharedLibrary> open(const char* soname);

  template <typename Function>
  Result<> bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(TRY(symbol(name)));
    return {};
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  Result<void*> symbol(const char* name) const;

  void* handle_;
};

}  // namespace sidecard
