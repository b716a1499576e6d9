#pragma once

#include <sys/socket.h>

#include <list>
#include <map>
#include <memory>
#include <string>

#include "base/loop.h"
#include "gateway/server/quota.h"

namespace sidecard::gateway {

// How long a client may take.
struct Patience {
  Duration stranger = 10s;  // From connecting until a request with a good token.
  Duration idle = 120s;     // Between requests, and without progress in one.
  Duration leftover = 5s;   // For the rest of a body that has been refused.
};

// The bounds on connections. One is a stranger until a request on it has shown a good token. Strangers have a
// quarter of max_connections and a short time, so they cannot keep anyone else out.
class Connections {
 public:
  class Connection {
   public:
    Connection(Connections& all, int socket, std::string peer);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection();

    [[nodiscard]] int socket() const { return socket_; }
    [[nodiscard]] const std::string& peer() const { return peer_; }

    // Counts it as the owner's from now on, or returns the refusal.
    std::optional<Reply> claim(const std::string& owner);
    // Only a request that has claimed it can extend its life, so a revoked token cannot keep it open.
    // It is closed unless the client gets on within this time.
    void allow(std::optional<Duration> time);
    void end_request();
    // For an answer that has come before the request's body. Closing at once would reset the connection, and
    // a client that reads only after it has sent everything would never see the answer.
    void discard_leftover();

   private:
    friend class Connections;
    void cut(std::optional<Refusal> reason);
    void time_out();
    void leave_strangers();

    Connections& all_;
    int socket_;
    std::string peer_;
    std::optional<std::list<Connection*>::iterator> place_among_strangers_;
    std::string owner_;
    Reservation share_;
    bool is_claimed_ = false;  // By the request under way.
    Timer deadline_{[this] { time_out(); }};
  };

  Connections(Counters& counters, Patience patience) : counters_(counters), patience_(patience) {}

  void set_limit(size_t connections);
  [[nodiscard]] const Patience& patience() const { return patience_; }

 private:
  struct Leftover {
    Fd socket;
    IoWatch readable;
    Timer deadline;
  };

  void make_room_for_stranger();

  Counters& counters_;
  Patience patience_;
  Quota owned_{"connections (max_connections)", 0, 0};
  std::map<std::string, std::list<Connection*>> strangers_;  // By peer, the oldest first.
  size_t stranger_count_ = 0;
  size_t most_strangers_ = 0;
  std::list<Leftover> leftovers_;
};

// An IPv4 address, or the /64 of an IPv6 address, since one host has all of that to choose from.
std::string peer_name(const sockaddr& address);

}  // namespace sidecard::gateway
