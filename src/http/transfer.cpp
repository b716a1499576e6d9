#include "http/transfer.h"

#include <map>
#include <utility>

#include "base/loop.h"

namespace sidecard::http {

class Multi {
 public:
  // Never destroyed: a transfer may live until the process exits.
  static Multi& get() {
    static auto* const multi = new Multi;
    return *multi;
  }

  [[nodiscard]] CURLM* handle() const { return handle_; }

 private:
  Multi() {
    curl().multi_setopt(handle_, CURLMOPT_SOCKETFUNCTION, &watch_socket);
    curl().multi_setopt(handle_, CURLMOPT_TIMERFUNCTION, &set_timer);
  }

  static int watch_socket(CURL* /*easy*/, curl_socket_t socket, int what, void* /*data*/,
                          void* /*socket_data*/) {
    auto& watches = get().watches_;
    const uint32_t events =
        ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U);
    if (what == CURL_POLL_REMOVE) {
      watches.erase(socket);
    } else if (auto& watch = watches[socket]) {
      watch.set_events(events);
    } else {
      watch = IoWatch(socket, events, [socket](uint32_t ready) {
        get().act(socket, ((ready & (EPOLLIN | EPOLLHUP)) != 0 ? CURL_CSELECT_IN : 0) |
                              ((ready & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0) |
                              ((ready & EPOLLERR) != 0 ? CURL_CSELECT_ERR : 0));
      });
    }
    return 0;
  }

  static int set_timer(CURLM* /*multi*/, long milliseconds, void* /*data*/) {
    if (milliseconds < 0) {
      get().timer_.cancel();
    } else {
      get().timer_.fire_in(std::chrono::milliseconds(milliseconds));
    }
    return 0;
  }

  void act(curl_socket_t socket, int events) {
    int count = 0;
    curl().multi_socket_action(handle_, socket, events, &count);
    while (const CURLMsg* message = curl().multi_info_read(handle_, &count)) {
      Transfer* transfer = nullptr;
      curl().easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
      const CURLcode code = message->data.result;
      curl().multi_remove_handle(handle_, transfer->easy_);
      std::exchange(transfer->done_, nullptr)(code);
    }
  }

  CURLM* handle_ = curl().multi_init();
  Timer timer_{[this] { act(CURL_SOCKET_TIMEOUT, 0); }};
  std::map<curl_socket_t, IoWatch> watches_;
};

Transfer::Transfer() : easy_(curl().easy_init()) {
  set(CURLOPT_PRIVATE, this);
  set(CURLOPT_NOSIGNAL, 1L);
}

Transfer::~Transfer() {
  if (done_) curl().multi_remove_handle(Multi::get().handle(), easy_);
  curl().easy_cleanup(easy_);
  curl().slist_free_all(headers_);
}

void Transfer::add_header(const std::string& line) {
  headers_ = curl().slist_append(headers_, line.c_str());
  set(CURLOPT_HTTPHEADER, headers_);
}

void Transfer::start(std::function<void(CURLcode)> done) {
  done_ = std::move(done);
  curl().multi_add_handle(Multi::get().handle(), easy_);
}

}  // namespace sidecard::http
