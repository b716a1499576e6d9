#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <thread>

#include "model.h"

namespace fake {
namespace {

void log_event(const Options& options, const std::string& event, const std::string& role = "") {
  if (!options.has("--events")) return;
  const int fd = open(options.text("--events").c_str(), O_WRONLY | O_APPEND | O_CREAT, 0666);
  const std::string line = options.text("--name", "fake") + role + " " + event + "\n";
  if (write(fd, line.data(), line.size()) < 0) err(1, "cannot log an event");
  close(fd);
}

sigset_t term_signal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  return set;
}

[[noreturn]] void await_term(const Options& options, const std::string& role) {
  const sigset_t set = term_signal();
  int number = 0;
  sigwait(&set, &number);
  log_event(options, "term", role);
  if (options.has("--ignore-term")) hang();
  sleep_seconds(options.number("--term-delay"));
  log_event(options, "exit", role);
  _exit(0);
}

pid_t leave_worker(const Options& options) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) err(1, "pipe");
  pid_t worker = 0;
  if (fork() == 0) {
    setsid();
    worker = fork();
    if (worker == 0) await_term(options, "-worker");
    _exit(write(ends[1], &worker, sizeof worker) < 0 ? 1 : 0);
  }
  wait(nullptr);
  if (read(ends[0], &worker, sizeof worker) < 0) err(1, "read");
  return worker;
}

void map_file(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY);
  const auto size = static_cast<size_t>(lseek(fd, 0, SEEK_END));
  if (mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0) == MAP_FAILED) err(1, "cannot map");
}

void load(const Options& options) {
  if (options.has("--allocate")) allocate(options.number("--allocate"));
  if (options.has("--map")) map_file(options.text("--map"));
  sleep_seconds(options.number("--load"));
  if (options.has("--load-until")) await_file(options.text("--load-until"));
  if (options.has("--exit")) _exit(static_cast<int>(options.number("--exit")));
}

int open_listener(const Options& options) {
  const auto variable = [](const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : otherwise;
  };
  return listen_on(options.text("--bind", variable("SIDECAR_HOST", "127.0.0.1")),
                   options.text("--port", variable("SIDECAR_PORT", "unset")));
}

void prepare_process(const Options& options) {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const sigset_t set = term_signal();
  sigprocmask(SIG_BLOCK, &set, nullptr);
  std::thread(await_term, std::cref(options), "").detach();
}

[[noreturn]] void live(const Options& options) {
  prepare_process(options);
  log_event(options, "start");
  if (options.has("--print")) std::printf("%s\n", options.text("--print").c_str());
  if (options.has("--print-error")) std::fprintf(stderr, "%s\n", options.text("--print-error").c_str());
  if (access(options.text("--fail-if").c_str(), F_OK) == 0) _exit(3);

  Model model(options);
  const Handler handler = [&](const Request& request) { return model.answer(request); };
  const std::string mode = options.text("--loading", "refuse");
  int listener = mode == "refuse" ? -1 : open_listener(options);
  if (mode == "503") std::thread(serve, listener, std::cref(handler)).detach();
  load(options);
  if (listener < 0) listener = open_listener(options);
  const pid_t worker = options.has("--worker") ? leave_worker(options) : 0;
  log_event(options, "ready");
  model.finish_loading(worker);
  serve(listener, handler);
}

}  // namespace
}  // namespace fake

int main(int argc, char** argv) {
  fake::live(fake::Options(argc, argv));
}
