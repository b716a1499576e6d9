#pragma once

#include <nlohmann/json_fwd.hpp>

namespace sidecard {
using Json = nlohmann::json;
}
