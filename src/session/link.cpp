#include "session/link.h"

#include <grp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/json.h"
#include "host/child_variables.h"

namespace sidecard::session {
namespace {

using Replies = control::Client::Replies;

std::string qualified(const char* method) {
  return std::string("io.sidecard.Sessions.") + method;
}

Policy read_policy(const Json& policy) {
  return {.default_timeout = from_seconds(policy.at("default_timeout_s")),
          .max_timeout = from_seconds(policy.at("max_timeout_s")),
          .interrupt_grace = from_seconds(policy.at("interrupt_grace_s")),
          .output_truncation_threshold = policy.at("output_truncation_threshold")};
}

Ending read_ending(const Json& outcome) {
  Ending ending{.status = outcome.at("status"),
                .signal = outcome.at("signal"),
                .description = outcome.at("description")};
  if (outcome.value("notice", Json()).is_string()) ending.notice = outcome["notice"].get<std::string>();
  return ending;
}

Result<> check_is_text(const std::vector<std::string>& command) {
  try {
    (void)Json(command).dump();
    return {};
  } catch (const Json::type_error&) {
    return fail("the command has an argument that is not UTF-8; pass such data on standard input");
  }
}

}  // namespace

Result<std::unique_ptr<Link>> Link::connect(const std::string& server) {
  control::Client calls = TRY(control::Client::connect(server));
  control::Client session = TRY(control::Client::connect(server));
  return std::unique_ptr<Link>(new Link(server, std::move(calls), std::move(session)));
}

Result<> Link::reconnect_if_lost() {
  pollfd request{.fd = calls_.fd(), .events = POLLRDHUP};
  if (poll(&request, 1, 0) == 0) return {};
  if (gave_up_root_) return fail("{} has stopped since this command began; start the command again", server_);
  const std::unique_ptr<Link> fresh = TRY(connect(server_));
  calls_ = std::move(fresh->calls_);
  session_ = std::move(fresh->session_);
  return {};
}

Result<Json> Link::call(const char* method, const Json& parameters) {
  return calls_.call(qualified(method), parameters);
}

Result<ServerInfo> Link::describe() {
  TRY(reconnect_if_lost());
  const Json reply = TRY(call("Describe", Json::object()));
  return ServerInfo{.name = reply.at("name"),
                    .description = reply.at("description"),
                    .server_description = reply.at("server_description"),
                    .python = reply.at("python"),
                    .tools = reply.at("tools"),
                    .tools_directory = reply.at("tools_directory"),
                    .session_uid = reply.at("session_uid"),
                    .policy = read_policy(reply.at("policy"))};
}

Result<> Link::give_up_root(const ServerInfo& server_info) {
  if (geteuid() != 0 || server_info.session_uid == 0) return {};
  // A connection keeps the credentials that it was made with.
  TRY(call("Renounce", Json::object()));
  TRY(session_.call(qualified("Renounce"), Json::object()));
  constexpr uid_t nobody = 65534;
  if (setgroups(0, nullptr) < 0 || setresgid(nobody, nobody, nobody) < 0 ||
      setresuid(nobody, nobody, nobody) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) {
    return fail_errno("cannot give up root's privileges");
  }
  gave_up_root_ = true;
  return {};
}

Result<> Link::run(Kind kind, const std::vector<std::string>& command, const std::vector<int>& descriptors,
                   Events events) {
  TRY(check_is_text(command));
  const host::Account anyone;
  Json parameters = {{"command", command},
                     {"kernel", kind == Kind::kernel},
                     {"environment", host::session_variables(host::inherited_variables(anyone), anyone)}};
  std::array<char, PATH_MAX> directory{};
  if (getcwd(directory.data(), directory.size()) != nullptr) parameters["directory"] = directory.data();
  TRY(session_.send(qualified("Run"), parameters, Replies::several, descriptors));
  events_ = std::move(events);
  watch_ = IoWatch(session_.fd(), EPOLLIN, [this](uint32_t) { receive(); });
  return {};
}

void Link::receive() {
  do {
    const Result<Json> reply = session_.receive();
    if (!reply) return end(Failed(reply.error()));
    if (reply->contains("outcome")) return end(read_ending(reply->at("outcome")));
    if (reply->contains("key")) {
      key_ = reply->at("key");
      events_.started();
    } else if (reply->value("turn", Json()) == turn_ && events_.turn) {
      events_.turn();
    }
  } while (session_.has_reply());
}

void Link::end(const Result<Ending>& ending) {
  watch_ = {};
  key_.clear();
  std::exchange(events_, {}).ended(ending);
}

void Link::signal(int number, Target target) {
  (void)call("Signal", {{"key", key_}, {"signal", number}, {"group", target == Target::process_group}});
}

bool Link::request_turn(Policy& policy) {
  const Result<Json> reply = call("RequestTurn", {{"key", key_}, {"turn", ++turn_}});
  if (!reply) return false;
  policy = read_policy(reply->at("policy"));
  return reply->at("granted");
}

void Link::release_turn() {
  ++turn_;
  if (!key_.empty()) (void)calls_.send(qualified("ReleaseTurn"), {{"key", key_}}, Replies::none);
}

}  // namespace sidecard::session
