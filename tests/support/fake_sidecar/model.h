#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>

#include "http.h"
#include "options.h"

namespace fake {

void allocate(double mebibytes);
void await_file(const std::string& path);
[[noreturn]] void hang();

// Answers the paths that the manual lists.
class Model {
 public:
  explicit Model(const Options& options) : options_(options) {}

  Reply answer(const Request& request);
  void finish_loading(pid_t worker);

 private:
  Reply report(const Request& request);
  Reply act(const Request& request);

  const Options& options_;
  std::atomic<bool> loaded_ = false;
  std::atomic<bool> hung_ = false;
  std::atomic<int> health_ = 200;
  pid_t worker_ = 0;
  std::mutex turn_;
  std::mutex counts_mutex_;
  std::map<std::string, int> counts_;
};

}  // namespace fake
