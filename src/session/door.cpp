#include "session/door.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "host/descriptor_passing.h"
#include "session/executor.h"
#include "session/sender.h"
#include "session/service_messages.h"

namespace sidecard::session {
namespace {

// As when the ssh connection that we run in has dropped.
bool is_output_unread() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) > 0;
}

// Has the session service run the code.
class ServiceDoor final : public Door {
 public:
  ServiceDoor(std::unique_ptr<Link> link, ServerInfo server_info, std::string name)
      : link_(std::move(link)), server_info_(std::move(server_info)), name_(std::move(name)) {}

  [[nodiscard]] const ServerInfo& server_info() const override { return server_info_; }

  void execute(Request request, std::function<void(Execution)> done) override {
    const Result<> begun = begin(request);
    if (!begun) {
      return defer([done, failed = Execution{.description = request.description,
                                             .error = begun.error().message}] { done(failed); });
    }
    call_->description = std::move(request.description);
    call_->done = std::move(done);
  }

  void cancel() override {
    if (call_) call_->sender.send(cancel_line);
  }

  void list_tools(std::function<void(const Result<std::vector<Tool>>&)> done) override {
    defer([done = std::move(done), tools = link_->list_tools()] { done(tools); });
  }

  std::optional<std::string> close() override { return std::nullopt; }

 private:
  struct Call {
    Fd socket;
    IoWatch readable;
    Sender sender;
    std::string reply;
    std::string description;
    std::function<void(Execution)> done;
  };

  Result<> begin(const Request& request) {
    const std::string line = TRY(request_line(request));
    server_info_ = TRY(link_->describe());
    TRY(link_->give_up_root(server_info_));  // The session user may have changed with a restart.
    host::SocketPair ends = TRY(host::make_socket_pair(SOCK_STREAM));
    TRY(link_->attach(name_, ends.theirs));
    call_ = std::make_unique<Call>();
    call_->sender.open(Fd(dup(ends.ours.get())));
    call_->sender.send(line);
    call_->socket = std::move(ends.ours);
    call_->readable = IoWatch(call_->socket.get(), EPOLLIN, [this](uint32_t) { receive(); });
    return {};
  }

  void receive() {
    std::array<char, 65536> chunk;
    const ssize_t count = read(call_->socket.get(), chunk.data(), chunk.size());
    if (count > 0 && !call_->reply.append(chunk.data(), count).ends_with('\n')) return;
    const std::unique_ptr<Call> call = std::move(call_);
    Result<ServiceReply> reply = read_reply(call->reply);
    if (!reply) {
      return call->done({.description = call->description,
                         .error = "the session service has ended; the session's variables are lost"});
    }
    if (!is_output_unread()) call->sender.send(received_line);
    if (std::exchange(has_had_reply_, true) && reply->is_first) {
      reply->execution.err.insert(
          0, "[sidecard] This is a new kernel, without the earlier variables: the session had ended.\n");
    }
    call->done(std::move(reply->execution));
  }

  std::unique_ptr<Link> link_;
  ServerInfo server_info_;
  std::string name_;
  std::unique_ptr<Call> call_;
  bool has_had_reply_ = false;
};

}  // namespace

Result<std::unique_ptr<Door>> open_door(const std::string& server, const std::optional<std::string>& name) {
  std::signal(SIGPIPE, SIG_IGN);
  std::unique_ptr<Link> link = TRY(Link::connect(server));
  ServerInfo server_info = TRY(link->describe());
  TRY(link->give_up_root(server_info));
  if (!name) return std::make_unique<Executor>(std::move(link), std::move(server_info));
  TRY(link->open_session(name));  // So that a bad name, or a full server, fails the command.
  return std::make_unique<ServiceDoor>(std::move(link), std::move(server_info), *name);
}

}  // namespace sidecard::session
