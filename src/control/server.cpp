#include "control/server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <map>

#include "base/json.h"
#include "control/connection.h"
#include "control/runtime_dir.h"
#include "control/service_interface.h"
#include "version.h"

namespace sidecard::control {
namespace {

// Keeps one member of the access group from using up our descriptors.
constexpr size_t most_connections_per_member = 2048;

struct Peer {
  uid_t uid = 0;
  std::vector<gid_t> groups;
  bool renounced = false;

  [[nodiscard]] bool is_owner() const { return !renounced && (uid == 0 || uid == geteuid()); }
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

Json service_error(const std::string& name, const Json& parameters = Json::object()) {
  return {{"error", "org.varlink.service." + name}, {"parameters", parameters}};
}

class PendingCall final : public Call {
 public:
  PendingCall(std::weak_ptr<Connection> connection, std::shared_ptr<Peer> peer, Json message,
              std::vector<Fd> descriptors)
      : connection_(std::move(connection)),
        peer_(std::move(peer)),
        parameters_(message["parameters"].is_null() ? Json::object() : std::move(message["parameters"])),
        descriptors_(std::move(descriptors)),
        more_(message["more"] == true),
        oneway_(message["oneway"] == true) {}

  [[nodiscard]] const Json& parameters() const override { return parameters_; }
  [[nodiscard]] uid_t caller() const override { return peer_->uid; }
  [[nodiscard]] bool from_owner() const override { return peer_->is_owner(); }
  void renounce_ownership() override { peer_->renounced = true; }
  std::vector<Fd> take_descriptors() override { return std::exchange(descriptors_, {}); }

  void notify(const Json& parameters) override {
    const auto connection = connection_.lock();
    if (connection && more_ && !oneway_) connection->send({{"parameters", parameters}, {"continues", true}});
  }
  void reply(const Json& parameters) override {
    finish({{"parameters", parameters.is_null() ? Json::object() : parameters}});
  }
  void fail(const std::string& message) override {
    finish({{"error", "io.sidecard.Supervisor.Failed"}, {"parameters", {{"message", message}}}});
  }
  void on_abandoned(std::function<void()> callback) override {
    if (const auto connection = connection_.lock()) connection->on_abandoned(std::move(callback));
  }

  void finish(const Json& message) {
    const auto connection = std::exchange(connection_, {}).lock();
    if (!connection) return;
    if (!oneway_) connection->send(message);
    connection->finish_call();
  }

 private:
  std::weak_ptr<Connection> connection_;
  std::shared_ptr<Peer> peer_;
  Json parameters_;
  std::vector<Fd> descriptors_;
  bool more_;
  bool oneway_;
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

 private:
  struct Method {
    Access access = Access::owner;
    Handler handler;
  };

  [[nodiscard]] bool allows(const Peer& peer, Access access) const {
    if (peer.is_owner() || (peer.renounced && access == Access::member)) return true;
    return access == Access::member && access_group_ && std::ranges::count(peer.groups, *access_group_) > 0;
  }

  void accept_one() {
    Fd socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      if (errno == EAGAIN) return;
      watch_.set_events(0);  // Out of descriptors: the caller waits in the backlog.
      return pause_.fire_in(100ms);
    }
    const auto peer = identify(socket.get());
    if (peer && allows(*peer, Access::member)) return admit(std::move(socket), *peer);
    const std::string refusal = to_text(service_error("PermissionDenied")) + '\0';
    send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
  }

  void admit(Fd socket, const Peer& peer) {
    if (!peer.is_owner() && connections_by_user_[peer.uid] >= most_connections_per_member) return;
    ++connections_by_user_[peer.uid];
    const auto entry = connections_.emplace(connections_.end());
    const auto called = [this, entry, shared = std::make_shared<Peer>(peer)](Json message,
                                                                             std::vector<Fd> descriptors) {
      const std::string method = message["method"].is_string() ? message["method"] : "";
      dispatch(method, *shared,
               std::make_shared<PendingCall>(*entry, shared, std::move(message), std::move(descriptors)));
    };
    const auto closed = [this, entry, uid = peer.uid] {
      --connections_by_user_[uid];
      connections_.erase(entry);
    };
    *entry = std::make_shared<Connection>(std::move(socket), buffered_, Connection::Events{called, closed});
  }

  void dispatch(const std::string& name, const Peer& peer, const std::shared_ptr<PendingCall>& call) {
    const auto invalid = [&call](const char* what) {
      call->finish(service_error("InvalidParameter", {{"parameter", what}}));
    };
    if (!call->parameters().is_object()) return invalid("parameters");
    try {
      const auto method = methods_.find(name);
      if (method == methods_.end()) return call->finish(introspect(name, call->parameters()));
      if (!allows(peer, method->second.access)) return call->finish(service_error("PermissionDenied"));
      method->second.handler(call);
    } catch (const Json::exception& error) {
      invalid(error.what());
    }
  }

  [[nodiscard]] Json introspect(const std::string& method, const Json& parameters) const {
    if (method == "org.varlink.service.GetInfo") {
      Json names = Json::array();
      for (const auto& [name, description] : interfaces_) names.push_back(name);
      return {{"parameters",
               {{"vendor", "sidecard"},
                {"product", "sidecard"},
                {"version", embedded::version},
                {"url", "man:sidecard(1)"},
                {"interfaces", names}}}};
    }
    const bool describes = method == "org.varlink.service.GetInterfaceDescription";
    const std::string name =
        describes ? parameters.at("interface").get<std::string>() : method.substr(0, method.rfind('.'));
    const auto found = interfaces_.find(name);
    if (found == interfaces_.end()) return service_error("InterfaceNotFound", {{"interface", name}});
    if (!describes) return service_error("MethodNotFound", {{"method", method}});
    return {{"parameters", {{"description", found->second}}}};
  }

  Fd socket_;
  IoWatch watch_;
  Timer pause_{[this] { watch_.set_events(EPOLLIN); }};
  std::optional<gid_t> access_group_;
  std::map<std::string, std::string> interfaces_;
  std::map<std::string, Method> methods_;
  size_t buffered_ = 0;
  std::map<uid_t, size_t> connections_by_user_;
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
