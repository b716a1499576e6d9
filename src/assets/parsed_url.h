#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace sidecard::assets {

// A URL as libcurl reads it. Parsers disagree about odd URLs, so whatever decides who gets a token or a
// password has to ask the one that makes the request. No error quotes the URL, which may hold secrets.
class Url {
 public:
  static Result<Url> parse(std::string text);

  // Where a Location header leads from here.
  [[nodiscard]] Result<Url> resolve(const std::string& location) const;
  // With the user and password of `source`, unless it has its own.
  [[nodiscard]] Result<Url> with_login_of(const Url& source) const;

  // Exactly what was parsed, and so what must be requested.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::string& scheme() const { return scheme_; }
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] bool has_origin_of(const Url& other) const;

  // Without the login and the query, and so fit for a message.
  [[nodiscard]] const std::string& shown() const { return shown_; }
  // The parts that a server's message must not repeat.
  [[nodiscard]] std::vector<std::string> secrets() const;

 private:
  Url() = default;

  std::string text_;
  std::string scheme_;
  std::optional<std::string> user_;
  std::optional<std::string> password_;
  std::string host_;  // In lower case.
  std::string zone_;  // The interface of a link-local IPv6 address.
  std::string port_;  // The scheme's, if the URL names none.
  std::string query_;
  std::string shown_;
};

}  // namespace sidecard::assets
