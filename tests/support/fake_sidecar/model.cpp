#include "model.h"

#include <err.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <limits>
#include <thread>

namespace fake {
namespace {

void burn(double seconds) {
  const auto start = std::chrono::steady_clock::now();
  while (std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() < seconds) {
  }
}

void allocate_in_child(double mebibytes) {
  const pid_t child = fork();
  if (child == 0) {
    allocate(mebibytes);
    _exit(0);
  }
  waitpid(child, nullptr, 0);
}

}  // namespace

void allocate(double mebibytes) {
  const auto size = static_cast<size_t>(mebibytes * (1 << 20));
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) err(1, "cannot allocate");
  std::memset(memory, 1, size);
}

void await_file(const std::string& path) {
  while (access(path.c_str(), F_OK) != 0) sleep_seconds(0.01);
}

void hang() {
  while (true) pause();
}

void Model::finish_loading(pid_t worker) {
  worker_ = worker;
  loaded_ = true;
}

Reply Model::answer(const Request& request) {
  {
    const std::lock_guard lock(counts_mutex_);
    ++counts_[request.path];
  }
  if (!loaded_) return {503, "loading"};
  if (hung_) hang();
  // Counts are how a test learns that a slow call has arrived, so they never wait for their turn.
  std::unique_lock lock(turn_, std::defer_lock);
  if (options_.has("--serial") && request.path != "/count") lock.lock();
  return report(request);
}

Reply Model::report(const Request& request) {
  const auto& [path, query, body] = request;
  if (path == options_.text("--health-path", "/health")) return {health_, health_ == 200 ? "ok" : "unwell"};
  if (path == "/worker") return {200, std::to_string(worker_)};
  if (path == "/uid") return {200, std::to_string(getuid())};
  if (path == "/echo") return {200, body};
  if (path == "/bytes") return {200, std::string(std::stoul(query), 'x')};
  if (path == "/stream") return {200, "chunk\n", std::stoi(query)};
  if (path == "/status") return {std::stoi(query), "as asked"};
  if (path == "/cwd") {
    std::array<char, PATH_MAX> folder{};
    return getcwd(folder.data(), folder.size()) != nullptr ? Reply{200, folder.data()} : Reply{500, "gone"};
  }
  if (path == "/env") {
    const char* value = std::getenv(query.c_str());
    return value != nullptr ? Reply{200, value} : Reply{404, "not set"};
  }
  if (path == "/count") {
    const std::lock_guard lock(counts_mutex_);
    return {200, std::to_string(counts_[query])};
  }
  return act(request);
}

Reply Model::act(const Request& request) {
  const auto& [path, query, body] = request;
  if (path == "/sleep") {
    sleep_seconds(std::stod(query));
  } else if (path == "/burn") {
    burn(std::stod(query));
  } else if (path == "/until") {
    await_file(query);
  } else if (path == "/set-health") {
    health_ = std::stoi(query);
  } else if (path == "/print") {
    std::fwrite((body + "\n").data(), 1, body.size() + 1, stdout);
  } else if (path == "/allocate") {
    allocate(std::stod(query));
  } else if (path == "/allocate-in-child") {
    allocate_in_child(std::stod(query));
  } else if (path == "/spin") {
    std::thread(burn, std::numeric_limits<double>::infinity()).detach();
  } else if (path == "/hang") {
    hung_ = true;
  } else if (path == "/exit") {
    _exit(std::stoi(query));
  } else if (path != "/pid") {
    return {404, "no such path"};
  }
  return {200, std::to_string(getpid())};
}

}  // namespace fake
