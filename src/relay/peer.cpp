#include "relay/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "base/fd.h"

namespace sidecard::relay {
namespace {

union InetAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

void describe(const InetAddress& address, __be16& port, __be32* host) {
  if (address.any.sa_family == AF_INET) {
    port = address.v4.sin_port;
    std::memcpy(host, &address.v4.sin_addr, sizeof address.v4.sin_addr);
  } else {
    port = address.v6.sin6_port;
    std::memcpy(host, &address.v6.sin6_addr, sizeof address.v6.sin6_addr);
  }
}

}  // namespace

bool peer_has_closed(int fd) {
  InetAddress ours{};
  InetAddress theirs{};
  socklen_t length = sizeof ours;
  if (getsockname(fd, &ours.any, &length) < 0 || getpeername(fd, &theirs.any, &length) < 0) return false;

  struct {
    nlmsghdr header;
    inet_diag_req_v2 query;
  } request{};
  request.header = {
      .nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
  request.query.sdiag_family = ours.any.sa_family;
  request.query.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = request.query.id;
  describe(theirs, id.idiag_sport, id.idiag_src);
  describe(ours, id.idiag_dport, id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg found;
  } reply{};
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0) return false;
  if (recv(kernel.get(), &reply, sizeof reply, 0) < 0) return false;
  // A socket that no process holds has no inode.
  return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.found.idiag_inode == 0;
}

}  // namespace sidecard::relay
