#pragma once

#include <memory>
#include <mutex>

#include "assets/connections.h"
#include "assets/exchange.h"
#include "assets/source.h"
#include "assets/tokens.h"

namespace sidecard::assets {

struct Patience {
  Duration stall_timeout = 30s;
  Duration first_delay = 100ms;  // It doubles with each retry.
  int retries = 7;               // In a row, with no progress.
  Duration longest_retry_after = 15min;
  Duration token_timeout = 2min;
};

// What the downloads of one job share.
struct Network {
  Patience patience;
  Connections connections;
  Tokens tokens{patience.token_timeout};
};

// One asset's file on a server, behind its redirects and its token. Many threads may use it at once.
class Remote {
 public:
  struct Query {
    std::string range;         // A header, or empty.
    std::string precondition;  // The same.
    std::stop_token stop;
  };

  static Result<std::unique_ptr<Remote>> open(const OrderedAsset& asset, Network& network);

  // Succeeds when `receiver` has had a 2xx answer. No error holds a secret.
  Result<> get(const Query& query, const Receiver& receiver);

  [[nodiscard]] const std::string& shown_url() const { return source_.shown(); }

 private:
  struct Hop {
    Url url;
    bool trusted = true;  // No redirect has left the source's origin, so it may see the token.
  };
  struct Answer {
    Hop hop;
    Reply reply;
    std::string token;
  };

  Remote(const OrderedAsset& asset, Network& network, Url source, bool is_azure)
      : asset_(asset), network_(network), source_(std::move(source)), is_azure_(is_azure) {}

  Result<Answer> follow(Hop hop, const Query& query, const Receiver& receiver);
  Result<Answer> ask(const Hop& hop, const Query& query, const Receiver& receiver);
  Result<Answer> ask_with(const Hop& hop, std::string token, const Query& query, const Receiver& receiver);
  Error refusal(const Answer& answer, const Query& query);

  const OrderedAsset& asset_;
  Network& network_;
  Url source_;
  bool is_azure_;
  std::mutex mutex_;
  std::optional<Hop> found_at_;  // Where the redirects last ended.
  Instant quiet_until_;          // From Retry-After.
};

// A server's error page as one short line, without its markup and the given secrets.
std::string digest_explanation(std::string text, const std::vector<std::string>& secrets);

}  // namespace sidecard::assets
