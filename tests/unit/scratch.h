#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <mutex>
#include <string>
#include <vector>

#include "jobs/report.h"
#include "support/must.h"

namespace sidecard {

using test::must;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr size_t mib = size_t{1} << 20;

std::string content_of(const std::string& path);
void put_file(const std::string& path, std::string_view content);  // With the folders above it.
std::vector<std::string> names_in(const std::string& folder);
size_t cached_pages(const std::string& path);

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

// A folder of the test's own, and a reporter that keeps what it is told.
class ScratchTest : public ::testing::Test {
 protected:
  ScratchTest();
  ~ScratchTest() override;

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

  jobs::Reporter reporter_;
  std::string log_;      // Notes and warnings.
  jobs::Report result_;  // The last with findings or an error.

 private:
  std::string folder_;
  std::mutex mutex_;
};

}  // namespace sidecard
