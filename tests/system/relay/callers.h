#pragma once

#include <atomic>
#include <future>
#include <set>
#include <thread>
#include <vector>

#include "support/system_test.h"

namespace sidecard::test {

inline constexpr const char* on_demand = "start = \"on-demand\"\n";
inline constexpr const char* overlap = "replace = \"overlap\"\n";

// A connection that does only what it is told.
class RawCaller {
 public:
  explicit RawCaller(uint16_t port);

  void send(std::string_view bytes) const;
  void request(const std::string& path) const;

  // What came until the text did, or the end, or the end of our patience.
  std::string read_until(std::string_view text) const;

 private:
  Fd socket_;
};

std::future<Response> get_later(const std::string& url);

// A call that stays in flight until it is released. The constructor returns once the sidecar has it.
class HeldCall {
 public:
  HeldCall(uint16_t port, std::string release_file);
  HeldCall(const HeldCall&) = delete;
  HeldCall& operator=(const HeldCall&) = delete;
  ~HeldCall() { write_file(release_file_, ""); }

  Response release();

 private:
  std::string release_file_;
  std::future<Response> response_;
};

// Callers that POST to a URL without a pause.
class Load {
 public:
  enum class Connections { kept_alive, one_for_each_call };

  struct Tally {
    std::set<std::string> answers;
    std::vector<std::string> failures;
  };

  Load(const std::string& url, Connections connections);
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() { finish(); }

  [[nodiscard]] Tally tally() const;
  Tally finish();

 private:
  mutable std::mutex mutex_;
  Tally tally_;
  std::vector<std::jthread> threads_;
};

// How many lines of a fake sidecar's --events file are this one.
size_t count_events(const std::string& file, std::string_view line);

}  // namespace sidecard::test
