#pragma once

#include <string>

// Where scripts/test puts things inside a test host.
namespace sidecard::test {

// The test and benchmark programs. This folder is first on the tests' PATH.
inline const std::string programs_dir = "/opt/sidecard-tests/bin";
inline const std::string fake_sidecar = programs_dir + "/fake-sidecar";

// A copy of the checkout's README.md, docs/, examples/ and tests/.
inline const std::string source_dir = "/opt/sidecard-tests/source";

// What scripts/setup fetched from conda-forge and npm: read-only, and in containers only.
inline const std::string tools_dir = "/var/cache/sidecard-tests/tools";
inline const std::string conda_bin = tools_dir + "/conda/bin";
inline const std::string npm_bin = tools_dir + "/npm/node_modules/.bin";

}  // namespace sidecard::test
