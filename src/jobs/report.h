#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

// A job reads one order from a descriptor, which keeps secrets out of its command line and environment,
// and writes reports to another, one a line.
namespace sidecard::jobs {

constexpr int order_descriptor = 3;
constexpr int report_descriptor = 4;

// What a job has found out, by name.
using Findings = std::map<std::string, std::string>;

struct Gauge {
  std::string label;
  uint64_t done = 0;
  uint64_t total = 0;  // 0: unknown.
  uint64_t rate = 0;   // Bytes a second.
};

struct Report {
  std::string note;           // For the log.
  std::string warning;        // The same.
  std::string activity;       // What the job is doing now.
  std::vector<Gauge> gauges;  // The whole job first, then each file in flight.
  Findings findings;          // Its result.
  std::optional<Error> error;
  bool output_explains = false;  // The error is a tool's, and its last lines tell why.
};

// Callable from any thread.
using Reporter = std::function<void(const Report&)>;

std::string encode(const Report& report);
Result<Report> decode_report(std::string_view line);

}  // namespace sidecard::jobs
