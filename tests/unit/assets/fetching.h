#pragma once

#include "assets/sha256.h"
#include "unit/scratch.h"

namespace sidecard::assets {

inline std::string sha256_of(std::string_view bytes) {
  must(load_sha256());
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

// The fetch job loads the library before it does anything else.
class HashingTest : public ScratchTest {
 protected:
  HashingTest() { must(load_sha256()); }
};

}  // namespace sidecard::assets
