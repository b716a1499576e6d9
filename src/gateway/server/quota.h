#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/lifetime.h"
#include "gateway/counters.h"
#include "gateway/server/reply.h"

namespace sidecard::gateway {

// Something that all owners draw on, such as connections or memory. Each has only a share of it.
class Quota {
 public:
  Quota(std::string what, size_t for_each, size_t for_all) : what_(std::move(what)) {
    set_limits(for_each, for_all);
  }

  void set_limits(size_t for_each, size_t for_all) {
    for_each_ = for_each;
    for_all_ = for_all;
  }

  // The answer for an owner who may not have `amount` more.
  [[nodiscard]] std::optional<Reply> refuse(const std::string& owner, size_t amount) const;
  // Also beyond the limits. It may outlive this object.
  [[nodiscard]] Reservation take(const std::string& owner, size_t amount);

 private:
  struct Use {
    std::map<std::string, size_t> by_owner;
    size_t total = 0;
  };

  std::string what_;
  size_t for_each_ = 0;
  size_t for_all_ = 0;
  std::shared_ptr<Use> use_ = std::make_shared<Use>();
};

// Lets things happen at a steady rate, after a first burst.
class RateLimit {
 public:
  RateLimit(unsigned burst, Duration interval) : credit_(burst * interval), interval_(interval) {}

  [[nodiscard]] bool has_room(Instant now) const { return paid_until_ + interval_ <= now + credit_; }
  [[nodiscard]] bool is_rested(Instant now) const { return paid_until_ <= now; }
  // False if there is no room.
  bool take(Instant now);

 private:
  Duration credit_;
  Duration interval_;
  Instant paid_until_{};
};

}  // namespace sidecard::gateway
