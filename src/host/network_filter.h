#pragma once

#include <string>

#include "base/result.h"

namespace sidecard::host {

// How many BPF programs filter the packets that a cgroup sends, which is how systemd enforces
// IPAddressDeny=. It accepts that setting even where it cannot load one. An error: BPF is out of reach.
Result<unsigned> count_network_filters(const std::string& cgroup);

}  // namespace sidecard::host
