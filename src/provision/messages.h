#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "config/specs.h"

// A job reads one order from a descriptor, which keeps secrets out of its command line and environment,
// and writes reports to another, one a line.
namespace sidecard::provision {

constexpr int order_descriptor = 3;
constexpr int report_descriptor = 4;

// The hidden commands that run the jobs.
constexpr const char* build_command = "build-job";
constexpr const char* fetch_command = "fetch-job";

using Stamps = std::map<std::string, std::string>;

struct BuildOrder {
  config::EnvironmentSpec spec;
  std::string build_dir;
  bool tidy_only = false;  // Remove unused generations, and build nothing.
};

struct OrderedAsset {
  config::AssetSpec spec;
  std::string path;           // The destination, with links resolved.
  std::string token;          // From token_file or token_credential.
  std::string token_problem;  // Why that could not be read, which matters only if it is needed.
};

struct FetchOrder {
  std::string cache_dir;
  std::vector<OrderedAsset> assets;
  bool may_fetch = true;
  bool verify = false;
};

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
  Stamps stamps;              // The result of a fetch.
  std::optional<Error> error;
  bool output_explains = false;  // The error is a tool's, and its last lines tell why.
};

std::string encode(const BuildOrder& order);
std::string encode(const FetchOrder& order);
std::string encode(const Report& report);

Result<BuildOrder> decode_build_order(std::string_view bytes);
Result<FetchOrder> decode_fetch_order(std::string_view bytes);
Result<Report> decode_report(std::string_view line);

}  // namespace sidecard::provision
