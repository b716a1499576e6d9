#pragma once

#include <string>

// Where scripts/test puts things inside a test host. Not inline: GCC 12 then gives some of these another
// symbol in some files, where they read as empty.
namespace sidecard::test {

// The test and benchmark programs. This folder is first on the tests' PATH.
const std::string programs_dir = "/opt/sidecard-tests/bin";
const std::string fake_sidecar = programs_dir + "/fake-sidecar";

// A copy of the checkout's README.md, docs/, examples/ and tests/.
const std::string source_dir = "/opt/sidecard-tests/source";

// Holds sidecard.deb or sidecard.rpm, unless the product came from `meson install`.
inline const std::string package_dir = "/opt/sidecard-tests/package";

// What scripts/setup fetched from conda-forge and npm: read-only, and in containers only.
const std::string tools_dir = "/var/cache/sidecard-tests/tools";
const std::string conda_bin = tools_dir + "/conda/bin";
const std::string npm_bin = tools_dir + "/npm/node_modules/.bin";

}  // namespace sidecard::test
