#include "gateway/server/connections.h"

#include <fcntl.h>
#include <netinet/in.h>

#include <algorithm>

#include "base/endpoint.h"

namespace sidecard::gateway {

std::string peer_name(const sockaddr& address) {
  if (address.sa_family == AF_INET)
    return canonical_ip(AF_INET, &reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  in6_addr host = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  if (IN6_IS_ADDR_V4MAPPED(&host) || IN6_IS_ADDR_LOOPBACK(&host)) return canonical_ip(AF_INET6, &host);
  host.s6_addr32[2] = host.s6_addr32[3] = 0;
  return canonical_ip(AF_INET6, &host) + "/64";
}

void Connections::set_limit(size_t connections) {
  most_strangers_ = connections / 4;
  owned_.set_limits(connections / 4, connections - most_strangers_);
}

// The peer with the most loses its oldest, so a flood pushes out only its own.
void Connections::make_room_for_stranger() {
  if (stranger_count_ < most_strangers_ || strangers_.empty()) return;
  const auto crowd =
      std::ranges::max_element(strangers_, {}, [](const auto& entry) { return entry.second.size(); });
  crowd->second.front()->cut(Refusal::server_limit);
}

Connections::Connection::Connection(Connections& all, int socket, std::string peer)
    : all_(all), socket_(socket), peer_(std::move(peer)) {
  all_.make_room_for_stranger();
  std::list<Connection*>& fellows = all_.strangers_[peer_];
  place_among_strangers_ = fellows.insert(fellows.end(), this);
  ++all_.stranger_count_;
  ++all_.counters_.connections;
  deadline_.fire_in(all_.patience_.stranger);
}

Connections::Connection::~Connection() {
  leave_strangers();
  --all_.counters_.connections;
}

void Connections::Connection::leave_strangers() {
  if (!place_among_strangers_) return;
  const auto fellows = all_.strangers_.find(peer_);
  fellows->second.erase(*std::exchange(place_among_strangers_, std::nullopt));
  if (fellows->second.empty()) all_.strangers_.erase(fellows);
  --all_.stranger_count_;
}

// A proxy may use one connection for several owners in turn.
std::optional<Reply> Connections::Connection::claim(const std::string& owner) {
  if (owner != owner_) {
    if (auto refused = all_.owned_.refuse(owner, 1)) return std::move(*refused).with("Connection", "close");
    share_ = all_.owned_.take(owner, 1);
    owner_ = owner;
    leave_strangers();
  }
  is_claimed_ = true;
  deadline_.cancel();
  return std::nullopt;
}

void Connections::Connection::allow(std::optional<Duration> time) {
  if (!is_claimed_) return;
  time ? deadline_.fire_in(*time) : deadline_.cancel();
}

void Connections::Connection::end_request() {
  allow(all_.patience_.idle);
  is_claimed_ = false;
}

void Connections::Connection::discard_leftover() {
  constexpr size_t most_leftovers = 64;
  std::list<Leftover>& all = all_.leftovers_;
  Fd socket(fcntl(socket_, F_DUPFD_CLOEXEC, 0));
  if (!socket) return;
  if (all.size() == most_leftovers) all.pop_front();
  const auto leftover = all.insert(all.end(), {std::move(socket)});
  leftover->readable = IoWatch(leftover->socket.get(), EPOLLIN, [&all, leftover](uint32_t) {
    constexpr size_t all_that_waits = size_t{16} << 20;
    if (recv(leftover->socket.get(), nullptr, all_that_waits, MSG_TRUNC) <= 0) all.erase(leftover);
  });
  leftover->deadline = Timer([&all, leftover] { all.erase(leftover); });
  leftover->deadline.fire_in(all_.patience_.leftover);
}

void Connections::Connection::time_out() {
  const bool is_only_idle = !owner_.empty() && !is_claimed_;
  cut(is_only_idle ? std::nullopt : std::optional(Refusal::too_slow));
}

// The HTTP library sees the end of the stream, and cleans up.
void Connections::Connection::cut(std::optional<Refusal> reason) {
  if (reason) all_.counters_.count(*reason);
  deadline_.cancel();
  leave_strangers();
  shutdown(socket_, SHUT_RDWR);
}

}  // namespace sidecard::gateway
