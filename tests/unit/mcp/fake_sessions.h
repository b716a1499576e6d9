#pragma once

#include <deque>
#include <memory>

#include "session/own_sessions.h"

namespace sidecard::mcp {

// Nothing ends until finish(), so that requests pile up and can be cancelled.
class FakeSessions final : public session::OwnSessions {
 public:
  struct Submitted {
    session::Request request;
    std::function<void(session::Execution)> done;
    bool is_cancelled = false;
  };

  Result<session::ServerInfo> describe() override { return server; }
  Result<std::vector<session::Tool>> list_tools() override { return tools; }
  Result<std::vector<session::SessionInfo>> list() override {
    return std::vector<session::SessionInfo>{{.id = "own", .status = "idle"}};
  }
  Result<std::optional<std::string>> default_id() override { return of_command; }
  [[nodiscard]] std::string new_id() const override { return "new"; }
  Result<> end(const std::string& /*id*/, Folder /*folder*/) override {
    ++ends;
    return {};
  }

  Result<std::unique_ptr<session::Submission>> submit(const std::string& /*id*/, Entry /*entry*/,
                                                      session::Request request,
                                                      std::function<void(session::Execution)> done) override {
    waiting.push_back(std::make_shared<Submitted>(Submitted{std::move(request), std::move(done)}));
    return std::make_unique<Handle>(waiting.back());
  }

  // Ends the oldest.
  void finish(session::Execution execution) {
    const auto done = std::exchange(waiting.front()->done, nullptr);
    waiting.pop_front();
    if (done) done(std::move(execution));
  }

  session::ServerInfo server{.name = "lab", .tools = {"lab_tools"}};
  std::vector<session::Tool> tools{{"add(a, b)", "Adds."}};
  std::deque<std::shared_ptr<Submitted>> waiting;
  std::optional<std::string> of_command = "own";
  size_t ends = 0;

 private:
  class Handle final : public session::Submission {
   public:
    explicit Handle(std::shared_ptr<Submitted> submitted) : submitted_(std::move(submitted)) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() override { submitted_->done = nullptr; }

    void cancel() override { submitted_->is_cancelled = true; }
    void peek(std::function<void(const session::Execution&)> done) override { done({}); }

   private:
    std::shared_ptr<Submitted> submitted_;
  };
};

}  // namespace sidecard::mcp
