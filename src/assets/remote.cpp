#include "assets/remote.h"

#include "base/text.h"
#include "base/threads.h"

namespace sidecard::assets {
namespace {

constexpr int most_redirects = 20;

bool is_redirect(const Reply& reply) {
  return reply.status / 100 == 3 && !reply.location.empty();
}

// Servers do not agree on how to say that a signed address has expired.
bool may_have_expired(long status) {
  return status == 400 || status == 401 || status == 403 || status == 404 || status == 410;
}

Result<Url> redirect_target(const Url& from, const std::string& location) {
  Result<Url> target = from.resolve(location);
  if (!target) return Failed(target.error().within("the server redirects to something that is not a URL"));
  if (target->scheme() == "https" || (target->scheme() == "http" && from.scheme() == "http")) return target;
  return fail("refusing the redirect to {}, which is not https", target->shown());
}

}  // namespace

std::string digest_explanation(std::string text, const std::vector<std::string>& secrets) {
  constexpr size_t longest = 600;  // Azure gives the cause last.
  constexpr std::string_view hidden = "***";
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (const size_t at = text.find(byte_order_mark); at != std::string::npos)
    text.erase(at, byte_order_mark.size());
  for (const std::string& secret : secrets) {
    if (secret.empty()) continue;
    for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + hidden.size())) {
      text.replace(at, secret.size(), hidden);
    }
  }
  const bool is_markup = text.find("</") != std::string::npos;
  bool in_tag = false;
  for (char& character : text) {
    const bool blank =
        in_tag || (is_markup && character == '<') || static_cast<unsigned char>(character) < ' ';
    in_tag = is_markup && (character == '<' || (in_tag && character != '>'));
    if (blank) character = ' ';
  }
  std::string line;
  for (const std::string_view word : split(text, ' ')) {
    if (line.size() + word.size() > longest) return line + "...";
    line += fmt::format("{} ", word);
  }
  return std::string(trim(line));
}

Result<std::unique_ptr<Remote>> Remote::open(const OrderedAsset& asset, Network& network) {
  TRY(load_curl());
  const Address address = address_of(asset.spec);
  Result<Url> source = Url::parse(address.url);
  if (!source) {
    return fail("the source is not a valid URL ({}); check its host, and write an @ in a password as %40",
                source.error().message);
  }
  return std::unique_ptr<Remote>(new Remote(asset, network, std::move(*source), address.is_azure));
}

Result<> Remote::get(const Query& query, const Receiver& receiver) {
  std::unique_lock lock(mutex_);
  const std::optional<Hop> shortcut = found_at_;
  const Duration quiet = quiet_until_ - monotonic_now();
  lock.unlock();
  if (!sleep_unless_stopped(quiet, query.stop)) return fail_with_code(ECANCELED, shown_url());

  std::optional<Answer> answer;
  if (shortcut) answer = TRY(follow(*shortcut, query, receiver));
  if (!shortcut || (shortcut->url.text() != source_.text() && may_have_expired(answer->reply.status))) {
    // A server that only redirects knows the file by another ETag.
    answer = TRY(follow({source_}, {query.range, "", query.stop}, receiver));
  }
  if (answer->reply.status / 100 != 2) return Failed(refusal(*answer, query));
  return {};
}

Result<Remote::Answer> Remote::follow(Hop hop, const Query& query, const Receiver& receiver) {
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    Answer answer = TRY(ask(hop, query, receiver));
    if (!is_redirect(answer.reply)) return answer;
    hop.url = TRY(redirect_target(hop.url, answer.reply.location));
    hop.trusted = hop.trusted && hop.url.has_origin_of(source_);
    if (hop.trusted) hop.url = TRY(hop.url.with_login_of(source_));
    const Duration pause = std::min(answer.reply.retry_after, network_.patience.longest_retry_after);
    if (!sleep_unless_stopped(pause, query.stop)) return fail_with_code(ECANCELED, shown_url());
  }
  return fail("more than {} redirects", most_redirects);
}

// A long download can outlast a token, and then token_command gives a new one.
Result<Remote::Answer> Remote::ask(const Hop& hop, const Query& query, const Receiver& receiver) {
  if (!hop.trusted) return ask_with(hop, "", query, receiver);
  std::string token = TRY(network_.tokens.get(asset_));
  Answer answer = TRY(ask_with(hop, std::move(token), query, receiver));
  if (answer.reply.status != 401 && answer.reply.status != 403) return answer;
  std::string renewed = TRY(network_.tokens.get(asset_, answer.token));
  if (renewed == answer.token) return answer;
  return ask_with(hop, std::move(renewed), query, receiver);
}

Result<Remote::Answer> Remote::ask_with(const Hop& hop, std::string token, const Query& query,
                                        const Receiver& receiver) {
  Request request{hop.url, {"Accept-Encoding: identity"}, network_.patience.stall_timeout, query.stop};
  if (!query.range.empty()) request.headers.push_back(query.range);
  if (!query.precondition.empty()) request.headers.push_back(query.precondition);
  if (!token.empty()) request.headers.push_back("Authorization: Bearer " + token);
  // Without a version, Azure takes no bearer token.
  if (is_azure_) request.headers.emplace_back("x-ms-version: 2021-08-06");
  const auto head = [&](const Reply& reply) {
    std::unique_lock lock(mutex_);
    found_at_ = hop;
    lock.unlock();
    return receiver.head(reply);
  };
  const Connections::Lease connection = network_.connections.lease(hop.url.host());
  auto reply = TRY(exchange(connection.get(), request, {head, receiver.body}));
  return Answer{hop, std::move(reply), std::move(token)};
}

Error Remote::refusal(const Answer& answer, const Query& query) {
  const Reply& reply = answer.reply;
  if (reply.status == 412 && !query.precondition.empty()) return {"it changed", changed_midway};
  if (reply.status == 416 && !query.range.empty()) return {"it has no such range", ranges_unusable};

  std::vector<std::string> secrets = source_.secrets();
  for (std::string& secret : answer.hop.url.secrets()) secrets.push_back(std::move(secret));
  secrets.push_back(answer.token);
  const std::string explanation = digest_explanation(reply.explanation, secrets);
  std::string message =
      fmt::format("HTTP {}{}{}{}", reply.status, answer.hop.trusted ? "" : " from " + answer.hop.url.host(),
                  explanation.empty() ? "" : ": ", explanation);
  if (reply.status == 401 && answer.hop.trusted && answer.token.empty()) {
    message += "; give it a token with token_file, token_credential or token_command";
  }
  if (!is_passing_status(reply.status)) return {message};
  const auto retry_after_s = static_cast<unsigned>(reply.retry_after / 1s);
  if (retry_after_s > 0) message += "; the server asks to wait " + format_duration(reply.retry_after);
  if (reply.retry_after > network_.patience.longest_retry_after) return {message, 0, true, retry_after_s};
  const std::lock_guard lock(mutex_);
  quiet_until_ = std::max(quiet_until_, monotonic_now() + reply.retry_after);
  return {message, worth_retrying, true, retry_after_s};
}

}  // namespace sidecard::assets
