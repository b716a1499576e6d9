#include "jobs/report.h"

#include "base/json_codec.h"

namespace sidecard {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Error, message, transient, retry_after_s)
}

namespace sidecard::jobs {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gauge, label, done, total, rate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, note, warning, activity, gauges, findings, error, output_explains)

std::string encode(const Report& report) {
  return to_text(report) + '\n';
}

Result<Report> decode_report(std::string_view line) {
  return read_json<Report>(Json::parse(line, nullptr, false), "report from a job");
}

}  // namespace sidecard::jobs
