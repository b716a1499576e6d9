#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/fd.h"

// Descriptors that are made for another process, and handing them over. Those that return a number fail with
// -1 and errno.
namespace sidecard::host {

inline constexpr size_t most_descriptors = 8;

struct SocketPair {
  Fd ours;
  Fd theirs;
};

// Both ends block and close on exec.
Result<SocketPair> make_socket_pair(int type);

// A file in memory takes content of any size without blocking. It is positioned at its start.
Result<Fd> make_memory_file(std::string_view content);

std::vector<int> numbers_of(const std::vector<Fd>& descriptors);

ssize_t send_with_descriptors(int socket, std::string_view bytes, const std::vector<int>& descriptors);

// Appends to `descriptors`. Those beyond most_descriptors in one message are lost.
ssize_t receive_with_descriptors(int socket, std::span<char> buffer, std::vector<Fd>& descriptors);

// Keeps the descriptor until it has input or its peer is gone, and then hands it back.
void when_readable(Fd fd, std::function<void(Fd)> callback);

}  // namespace sidecard::host
