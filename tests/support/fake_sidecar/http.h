#pragma once

#include <functional>
#include <string>

// Just enough HTTP/1.1 for the tests' own clients. A server library would take longer to load than the
// start-up times that the benchmarks measure.
namespace fake {

struct Request {
  std::string path;
  std::string query;
  std::string body;
};

struct Reply {
  int status = 200;
  std::string body;
  int chunks = 0;  // If set, the body is streamed this many times.
};

using Handler = std::function<Reply(const Request&)>;

// Exits if it cannot.
int listen_on(const std::string& host, const std::string& port);

// Gives each connection a thread.
[[noreturn]] void serve(int listener, const Handler& handler);

void sleep_seconds(double seconds);

}  // namespace fake
