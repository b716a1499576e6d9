#include "provision/messages.h"

#include "base/json.h"

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

namespace sidecard {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Error, message, transient)
}

namespace sidecard::config {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EnvironmentSpec, type, dependencies, dependency_path, additional_commands)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AssetSpec, name, source, destination, size_hint_mb, checksum,
                                   token_command, endpoint)
}  // namespace sidecard::config

namespace sidecard::provision {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildOrder, spec, build_dir, tidy_only)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OrderedAsset, spec, path, token, token_problem)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FetchOrder, cache_dir, assets, may_fetch, verify)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gauge, label, done, total, rate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, note, warning, activity, gauges, stamps, error, output_explains)

namespace {

// Orders are CBOR, which carries paths and file content that are not UTF-8 unchanged.
std::string pack(const Json& order) {
  std::string bytes;
  Json::to_cbor(order, bytes);
  return bytes;
}

// The library's own message is left out, since it may quote a secret.
template <typename Message>
Result<Message> unpack(const Json& json, const char* what) {
  try {
    return json.get<Message>();
  } catch (const Json::exception&) {
    return fail("malformed {}", what);
  }
}

}  // namespace

std::string encode(const BuildOrder& order) {
  return pack(order);
}

std::string encode(const FetchOrder& order) {
  return pack(order);
}

std::string encode(const Report& report) {
  return to_text(report) + '\n';
}

Result<BuildOrder> decode_build_order(std::string_view bytes) {
  return unpack<BuildOrder>(Json::from_cbor(bytes, true, false), "order");
}

Result<FetchOrder> decode_fetch_order(std::string_view bytes) {
  return unpack<FetchOrder>(Json::from_cbor(bytes, true, false), "order");
}

Result<Report> decode_report(std::string_view line) {
  return unpack<Report>(Json::parse(line, nullptr, false), "report from a job");
}

}  // namespace sidecard::provision
