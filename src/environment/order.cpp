#include "environment/order.h"

#include "base/json_codec.h"

namespace sidecard::config {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EnvironmentSpec, type, dependencies, dependency_path, additional_commands)
}

namespace sidecard::environment {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildOrder, spec, build_dir, rebuild, fills_vacancy)

std::string encode(const BuildOrder& order) {
  return to_cbor(order);
}

Result<BuildOrder> decode_order(std::string_view bytes) {
  return from_cbor<BuildOrder>(bytes, "order");
}

}  // namespace sidecard::environment
