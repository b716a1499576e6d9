#pragma once

#include <functional>
#include <map>

#include "base/loop.h"
#include "jobs/report.h"

namespace sidecard::jobs {

// "42% of 8.5G, 310.0M/s, 16 s left"
std::string describe(const Gauge& gauge);

// One line of at most `width` columns.
std::string draw_bar(const Gauge& gauge, size_t width);

// Shows what the jobs are doing: as bars on a terminal, as a line now and then in a log, and as a status.
class Display {
 public:
  explicit Display(std::function<void(const std::string&)> set_status);
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display();

  void update(const std::string& job, const Report& report);
  void remove(const std::string& job);

 private:
  [[nodiscard]] std::string summary() const;
  void show();
  void draw() const;
  void log_summary();

  std::function<void(const std::string&)> set_status_;
  bool on_terminal_;
  std::map<std::string, Report> jobs_;
  Instant status_set_;
  Duration log_interval_ = 5s;
  Timer log_timer_;
};

}  // namespace sidecard::jobs
