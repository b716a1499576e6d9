#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "base/fd.h"
#include "relay/relay.h"

// A relay between real loopback sockets. The test plays both the caller and the sidecar, and the loop runs
// whenever it waits.
namespace sidecard::relay {

inline constexpr std::string_view get_request = "GET / HTTP/1.1\r\nHost: x\r\n\r\n";
inline constexpr std::string_view post_request = "POST / HTTP/1.1\r\nContent-Length: 4\r\n\r\nwork";
inline constexpr std::string_view ok_response = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

// Throws if the condition does not come true in good time.
void run_until(const std::function<bool()>& condition);

// Lets the relay do all that it can do without waiting. For showing that something does not happen.
void run_until_settled();

class Wire {
 public:
  explicit Wire(Fd fd) : fd_(std::move(fd)) {}

  void send(std::string_view bytes);
  size_t send_until_blocked(size_t limit);
  std::string receive(size_t count);  // Less if the connection ends.
  std::string receive_all() { return receive(SIZE_MAX); }
  void wait_for_bytes() const;
  void finish_writing();
  void close() { fd_.reset(); }
  void reset();

  [[nodiscard]] bool has_news() const;  // Bytes, or the end.
  [[nodiscard]] bool was_reset() const { return was_reset_; }

 private:
  Fd fd_;
  bool was_reset_ = false;
};

class Listener {
 public:
  explicit Listener(const std::string& host = "127.0.0.1", int backlog = 512);

  Wire accept();
  [[nodiscard]] bool has_caller() const;
  void close() { fd_.reset(); }
  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

 private:
  Fd fd_;
  Endpoint endpoint_;
};

class RelayTest : public testing::Test {
 protected:
  RelayTest() { open("127.0.0.1"); }

  void open(const std::string& host);
  Wire connect();
  Wire call(std::string_view request);
  void route(uint64_t id, const Listener& to) { relay->route(Target{id, to.endpoint()}); }
  void wait_for_traffic(size_t waiting, size_t in_flight);

  // Sends the bytes and expects them, unchanged, at the other end.
  static void pass(Wire& from, Wire& to, std::string_view bytes);

  // Takes a request that was sent already, and answers it. Returns the sidecar's end.
  static Wire serve(Listener& at, Wire& caller, std::string_view request);

  Listener sidecar;
  Endpoint front;
  std::vector<Traffic> reports;
  std::vector<uint64_t> drained;
  std::unique_ptr<Relay> relay;
};

}  // namespace sidecard::relay
