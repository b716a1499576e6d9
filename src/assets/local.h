#pragma once

#include "assets/tally.h"
#include "assets/tree.h"

namespace sidecard::assets {

// The SHA-256 of a file. For a folder it is that of a list of its names and their digests.
Result<std::string> hash_tree(const Tree& tree, Tally& tally);

// To a path where nothing is yet. Returns the same digest. What a folder holds is made durable.
Result<std::string> copy_tree(const Tree& tree, const std::string& target, Tally& tally);

// Whether a copy into `folder` is likely to share the source's blocks, and so to take no room.
bool can_reflink(const std::string& source, const std::string& folder);

}  // namespace sidecard::assets
