#pragma once

namespace sidecard::relay {

// Whether the other end of a loopback connection has closed its socket, rather than only finished writing.
// TCP shows both in the same way, but the kernel that holds both ends can tell. False when it does not say.
bool peer_has_closed(int fd);

}  // namespace sidecard::relay
