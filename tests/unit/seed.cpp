#include <cstdlib>

namespace {

// RapidCheck would pick a new seed for each run. RC_PARAMS in the environment still wins.
[[maybe_unused]] const int seeded = setenv("RC_PARAMS", "seed=20270102 max_success=500", 0);

}  // namespace
