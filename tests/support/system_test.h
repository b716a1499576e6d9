#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "support/host.h"
#include "support/must.h"
#include "support/net.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/server.h"

// System tests run as root inside a test host, and drive the installed program. The end of a suite's name
// says where scripts/test runs it:
//
//   ...Vm             in the VM, which has the memory controller, PSI and the OOM killer, but no tools_dir
//   ...BeforeReboot   in the VM, which then reboots; a plain TEST, since it leaves a Server (see keep())
//   ...AfterReboot    in the VM after that, in a plain TEST too
//   ...Debian13       in a Debian 13 container
//   anything else     in a container that its area has to itself
namespace sidecard::test {

using ::testing::HasSubstr;
using ::testing::Not;

// Fails a test that leaves a process or a unit behind, and prints the journal of a test that failed.
class SystemTest : public ::testing::Test {
 protected:
  SystemTest();
  ~SystemTest() override;

  // A path in a folder of this test's own, which every user can write.
  [[nodiscard]] std::string scratch(const std::string& name = "") const { return scratch_ + "/" + name; }

 private:
  void check_and_clean_up() const;

  std::string scratch_;
  uint64_t started_usec_ = wall_clock_usec();
};

// EXPECT_TRUE(succeeded(run("..."))) shows the output if it did not.
::testing::AssertionResult succeeded(const Outcome& outcome);

// The command failed, and printed the text on either stream.
::testing::AssertionResult failed_with(const Outcome& outcome, std::string_view text);

}  // namespace sidecard::test
