#pragma once

#include <functional>
#include <memory>
#include <utility>

namespace sidecard {

// A member that lets callbacks outlive its owner: once the owner is gone, they do nothing.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  template <typename Callback>
  [[nodiscard]] auto guard(Callback callback) const {
    return [alive = std::weak_ptr(alive_), callback = std::move(callback)](auto&&... arguments) {
      if (!alive.expired()) callback(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// Holds something, such as a place in a queue, until it is destroyed or assigned to.
class Reservation {
 public:
  Reservation() = default;
  explicit Reservation(std::function<void()> release) : release_(std::move(release)) {}
  Reservation(Reservation&& other) noexcept : release_(std::exchange(other.release_, nullptr)) {}
  Reservation& operator=(Reservation other) noexcept {
    std::swap(release_, other.release_);
    return *this;
  }
  ~Reservation() {
    if (release_) release_();
  }

 private:
  std::function<void()> release_;
};

}  // namespace sidecard
