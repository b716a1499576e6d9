#include "assets/block.h"

#include <sys/mman.h>

#include <mutex>
#include <new>
#include <vector>

namespace sidecard::assets {
namespace {

// Blocks are used again, because faulting fresh memory in costs as much as receiving into it.
struct SpareBlocks {
  std::mutex mutex;
  std::vector<char*> memory;
};

SpareBlocks& spare_blocks() {
  static auto* const spare = new SpareBlocks;
  return *spare;
}

}  // namespace

void ReleaseBlock::operator()(char* memory) const {
  const std::lock_guard lock(spare_blocks().mutex);
  spare_blocks().memory.push_back(memory);
}

Block take_block() {
  SpareBlocks& spare = spare_blocks();
  const std::lock_guard lock(spare.mutex);
  if (spare.memory.empty()) {
    constexpr size_t slab_size = 8 * block_size;
    constexpr std::align_val_t huge_page{size_t{2} << 20};
    auto* const slab = static_cast<char*>(operator new(slab_size, huge_page));
    madvise(slab, slab_size, MADV_HUGEPAGE);
    for (size_t end = slab_size; end > 0; end -= block_size) spare.memory.push_back(slab + end - block_size);
  }
  Block block(spare.memory.back());
  spare.memory.pop_back();
  return block;
}

}  // namespace sidecard::assets
