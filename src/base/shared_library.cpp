#include "base/shared_library.h"

#include <dlfcn.h>

namespace sidecard {

Result<SharedLibrary> SharedLibrary::open(const char* soname) {
  void* handle = dlopen(soname, RTLD_LAZY);
  if (handle == nullptr) return fail("{}; install the package that holds {}", dlerror(), soname);
  return SharedLibrary(handle);
}

Result<void*> SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) return fail("{}; upgrade that library", dlerror());
  return address;
}

}  // namespace sidecard
