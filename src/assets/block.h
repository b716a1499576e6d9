#pragma once

#include <cstdint>
#include <memory>

namespace sidecard::assets {

#ifdef __has_feature
#if __has_feature(coverage_sanitizer)
#define SIDECARD_FUZZING
#endif
#endif

// Files are written, hashed and resumed in blocks.
#ifdef SIDECARD_FUZZING
constexpr uint64_t block_size = 4096;  // So that a file of many takes no time.
#else
constexpr uint64_t block_size = uint64_t{1} << 20;
#endif

constexpr uint64_t blocks_in(uint64_t bytes) {
  return bytes / block_size + (bytes % block_size != 0 ? 1 : 0);
}

struct ReleaseBlock {
  void operator()(char* memory) const;
};

// Memory for one block, aligned for direct I/O.
using Block = std::unique_ptr<char, ReleaseBlock>;

Block take_block();

}  // namespace sidecard::assets
