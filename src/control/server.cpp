#include "control/server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <map>

#include "control/connection.h"
#include "control/replies.h"
#include "control/service_interface.h"
#include "control/unix_socket.h"
#include "host/descriptor_passing.h"
#include "version.h"

namespace sidecard::control {
namespace {

// These keep a member of the access group from using up our descriptors and our memory.
constexpr size_t most_connections_per_member = 2048;
constexpr size_t most_bytes_per_member = 4 * max_message_size;
constexpr size_t longest_name = 255;  // Errors repeat the name of a method or an interface.

struct Peer {
  uid_t uid = 0;
  std::vector<gid_t> groups;
  bool renounced = false;
  bool is_invited = false;  // We have made this connection for a child, and no group vouches for it.
  uint64_t connection = 0;

  [[nodiscard]] bool has_owners_uid() const { return uid == 0 || uid == geteuid(); }
  [[nodiscard]] bool is_owner() const { return !renounced && has_owners_uid(); }
};

std::optional<Peer> identify(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0) return std::nullopt;
  size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  Peer peer{credentials.uid, std::vector<gid_t>(size / sizeof(gid_t))};
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer.groups.data(), &size) < 0) peer.groups.clear();
  peer.groups.push_back(credentials.gid);
  return peer;
}

std::string name_in(const Parameters& parameters, const char* member) {
  auto name = parameters.required<std::string>(member);
  if (name.size() > longest_name) throw InvalidParameter(member);
  return name;
}

class PendingCall final : public Call {
 public:
  PendingCall(std::weak_ptr<Connection> connection, std::shared_ptr<Peer> peer)
      : connection_(std::move(connection)), peer_(std::move(peer)) {}

  void read_flags(const Parameters& message) {
    oneway_ = message.optional<bool>("oneway");
    more_ = message.optional<bool>("more");
    // No method has a protocol of its own, and an ordinary reply would confirm the upgrade.
    if (message.optional<bool>("upgrade")) throw InvalidParameter("upgrade");
  }

  [[nodiscard]] uid_t caller() const override { return peer_->uid; }
  [[nodiscard]] uint64_t connection() const override { return peer_->connection; }
  [[nodiscard]] bool from_owner() const override { return peer_->is_owner(); }
  void renounce_ownership() override { peer_->renounced = true; }
  std::vector<Fd> take_descriptors() override { return connection_.lock()->take_descriptors(); }

  void notify(const Json& parameters) override {
    const auto connection = connection_.lock();
    if (connection && more_ && !oneway_) connection->send(json_reply(parameters, true));
  }
  void reply(const Json& parameters) override { finish(json_reply(parameters)); }
  void reply_text(std::string_view parameters) override { finish(text_reply(parameters)); }
  void fail(const std::string& message) override { finish(failure_reply(message)); }
  void on_abandoned(std::function<void()> callback) override {
    if (const auto connection = connection_.lock()) connection->on_abandoned(std::move(callback));
  }
  void on_disconnected(std::function<void()> callback) override {
    if (const auto connection = connection_.lock()) return connection->on_disconnected(std::move(callback));
    defer(std::move(callback));
  }

  void finish(std::string_view text) {
    const auto connection = std::exchange(connection_, {}).lock();
    if (!connection) return;
    if (!oneway_) connection->send(text);
    connection->finish_call();
  }

 private:
  std::weak_ptr<Connection> connection_;
  std::shared_ptr<Peer> peer_;
  bool more_ = false;
  bool oneway_ = false;
};

class VarlinkServer final : public Server {
 public:
  explicit VarlinkServer(Fd socket)
      : socket_(std::move(socket)), watch_(socket_.get(), EPOLLIN, [this](uint32_t) { accept_one(); }) {
    interfaces_["org.varlink.service"] = embedded::service_interface;
  }

  void set_access_group(std::optional<gid_t> group) override { access_group_ = group; }
  void add_interface(const std::string& name, std::string_view description) override {
    interfaces_[name] = description;
  }
  void add_method(const std::string& name, Access access, Handler handler) override {
    methods_[name] = {access, std::move(handler)};
  }
  Result<Fd> connect_as_member(uid_t uid) override {
    host::SocketPair ends = TRY(host::make_socket_pair(SOCK_STREAM));
    set_nonblocking(ends.ours.get());
    admit(std::move(ends.ours),
          std::make_shared<Peer>(Peer{.uid = uid, .renounced = true, .is_invited = true}));
    return std::move(ends.theirs);
  }

 private:
  struct Method {
    Access access = Access::owner;
    Handler handler;
  };

  struct User {
    size_t connections = 0;
    Allowance allowance;
  };

  [[nodiscard]] bool allows(const Peer& peer, Access access) const {
    if (access == Access::owner) return peer.is_owner();
    return peer.is_invited || peer.has_owners_uid() ||
           (access_group_ && std::ranges::count(peer.groups, *access_group_) > 0);
  }

  void accept_one() {
    Fd socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      if (errno == EAGAIN) return;
      watch_.set_events(0);  // Out of descriptors: the caller waits in the backlog.
      return pause_.fire_in(100ms);
    }
    const auto peer = identify(socket.get());
    if (!peer || !allows(*peer, Access::member)) return turn_away(socket, service_error("PermissionDenied"));
    if (!peer->is_owner() && users_[peer->uid].connections >= most_connections_per_member) {
      return turn_away(socket, failure_reply(fmt::format("you have {} connections open already; close some",
                                                         most_connections_per_member)));
    }
    admit(std::move(socket), std::make_shared<Peer>(*peer));
  }

  // Answers the first call without waiting for it, so that a stranger cannot make us hold or parse anything.
  static void turn_away(const Fd& socket, const std::string& reply) {
    send(socket.get(), reply.c_str(), reply.size() + 1, MSG_NOSIGNAL);
  }

  void admit(Fd socket, const std::shared_ptr<Peer>& peer) {
    peer->connection = ++last_connection_;
    User& user = users_[peer->uid];
    ++user.connections;
    if (!peer->is_owner()) user.allowance.limit = most_bytes_per_member;
    const auto entry = connections_.emplace(connections_.end());
    const auto called = [this, entry, peer](const Json& message) {
      const auto call = std::make_shared<PendingCall>(*entry, peer);
      try {
        dispatch(Parameters(message), *peer, call);
      } catch (const InvalidParameter& invalid) {
        call->finish(service_error("InvalidParameter", {{"parameter", invalid.what()}}));
      }
    };
    const auto closed = [this, entry, &user] {
      --user.connections;
      connections_.erase(entry);
    };
    *entry =
        std::make_shared<Connection>(std::move(socket), user.allowance, Connection::Events{called, closed});
  }

  void dispatch(const Parameters& message, const Peer& peer, const std::shared_ptr<PendingCall>& call) {
    call->read_flags(message);
    const std::string name = name_in(message, "method");
    const Parameters parameters = message.nested("parameters");
    const auto method = methods_.find(name);
    if (method == methods_.end()) return call->finish(introspect(name, parameters));
    if (!allows(peer, method->second.access)) return call->finish(service_error("PermissionDenied"));
    method->second.handler(call, parameters);
  }

  // The methods of org.varlink.service, and its errors for a method that does not exist.
  [[nodiscard]] std::string introspect(const std::string& method, const Parameters& parameters) const {
    if (method == "org.varlink.service.GetInfo") {
      Json names = Json::array();
      for (const auto& [name, description] : interfaces_) names.push_back(name);
      return json_reply({{"vendor", "sidecard"},
                         {"product", "sidecard"},
                         {"version", embedded::version},
                         {"url", "man:sidecard(1)"},
                         {"interfaces", names}});
    }
    const bool describes = method == "org.varlink.service.GetInterfaceDescription";
    const std::string name =
        describes ? name_in(parameters, "interface") : method.substr(0, method.rfind('.'));
    const auto found = interfaces_.find(name);
    if (found == interfaces_.end()) return service_error("InterfaceNotFound", {{"interface", name}});
    if (!describes) return service_error("MethodNotFound", {{"method", method}});
    return json_reply({{"description", found->second}});
  }

  Fd socket_;
  IoWatch watch_;
  Timer pause_{[this] { watch_.set_events(EPOLLIN); }};
  std::optional<gid_t> access_group_;
  std::map<std::string, std::string> interfaces_;
  std::map<std::string, Method> methods_;
  std::map<uid_t, User> users_;
  uint64_t last_connection_ = 0;
  std::list<std::shared_ptr<Connection>> connections_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::listen(const std::string& path) {
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  unlink(path.c_str());
  // Anyone may connect, and is then judged by their credentials.
  if (!listener || with_socket_address(path, listener.get(), bind) < 0 || chmod(path.c_str(), 0666) < 0 ||
      ::listen(listener.get(), SOMAXCONN) < 0) {
    return fail_errno("cannot listen on {}", path);
  }
  return std::make_unique<VarlinkServer>(std::move(listener));
}

}  // namespace sidecard::control
