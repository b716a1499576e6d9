#include "http/probe.h"

#include <algorithm>

#include "base/text.h"
#include "http/transfer.h"

namespace sidecard::http {
namespace {

constexpr size_t quoted_body_size = 200;
constexpr size_t most_health_body = size_t{1} << 20;

class CurlProbe final : public Probe {
 public:
  CurlProbe(const Request& request, std::function<void(const Answer&)> done)
      : timeout_(request.timeout), reads_to_end_(request.json_body.has_value()) {
    transfer_.set(CURLOPT_URL, request.url.c_str());
    transfer_.set(CURLOPT_PROXY, "");
    transfer_.set(CURLOPT_FORBID_REUSE, 1L);
    transfer_.set(CURLOPT_USERAGENT, "sidecard");
    transfer_.set(CURLOPT_TIMEOUT_MS, static_cast<long>(timeout_ / 1ms));
    transfer_.set(CURLOPT_WRITEFUNCTION, &keep_body);
    transfer_.set(CURLOPT_WRITEDATA, this);
    if (request.json_body) {
      transfer_.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.json_body->size()));
      transfer_.set(CURLOPT_COPYPOSTFIELDS, request.json_body->c_str());
      transfer_.add_header("Content-Type: application/json");
      transfer_.add_header("Expect:");
    }
    transfer_.start([this, done = std::move(done)](CURLcode code) { done(answer(code)); });
  }

  [[nodiscard]] uint16_t local_port() const override {
    return static_cast<uint16_t>(std::max(transfer_.info<long>(CURLINFO_LOCAL_PORT), 0L));
  }

 private:
  static size_t keep_body(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& probe = *static_cast<CurlProbe*>(self);
    probe.body_.append(bytes, std::min(count, quoted_body_size - probe.body_.size()));
    probe.received_ += count;
    return probe.reads_to_end_ || probe.received_ <= most_health_body ? count : 0;
  }

  [[nodiscard]] Answer answer(CURLcode code) const {
    if (code == CURLE_OPERATION_TIMEDOUT) return {false, "no answer within " + format_duration(timeout_)};
    if (code == CURLE_COULDNT_CONNECT) return {false, "connection refused"};
    if (code != CURLE_OK && code != CURLE_WRITE_ERROR) return {false, curl().easy_strerror(code)};
    const auto status = transfer_.info<long>(CURLINFO_RESPONSE_CODE);
    const bool ok = status / 100 == 2;
    std::string excerpt(ok ? "" : trim(body_));
    std::ranges::replace(excerpt, '\n', ' ');
    return {ok, fmt::format("HTTP {}{}{}", status, excerpt.empty() ? "" : ": ", printable(excerpt))};
  }

  Duration timeout_;
  bool reads_to_end_;
  std::string body_;
  size_t received_ = 0;
  Transfer transfer_;
};

}  // namespace

Result<std::unique_ptr<Probe>> Probe::send(const Request& request, std::function<void(const Answer&)> done) {
  TRY(load_curl());
  return std::make_unique<CurlProbe>(request, std::move(done));
}

void prepare_probes() {
  std::ignore = load_curl();  // The first probe reports a failure.
}

}  // namespace sidecard::http
