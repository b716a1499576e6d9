#include "unit/scratch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/disk.h"
#include "base/files.h"

namespace sidecard {

std::string content_of(const std::string& path) {
  return must(read_file(path, 1024 * mib));
}

void put_file(const std::string& path, std::string_view content) {
  std::filesystem::create_directories(parent_of(path));
  const Fd file(must(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), "open"));
  must(write_all(file.get(), content));
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(name_of(entry.path()));
  std::ranges::sort(names);
  return names;
}

size_t cached_pages(const std::string& path) {
  const size_t size = std::filesystem::file_size(path);
  void* const mapping =
      mmap(nullptr, size, PROT_READ, MAP_SHARED, must(open_regular(path, O_RDONLY)).get(), 0);
  std::vector<unsigned char> pages(size / getpagesize() + 1);
  must(mincore(mapping, size, pages.data()), "mincore");
  munmap(mapping, size);
  return std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
}

// Not in /tmp, which may be in memory and then has no page cache to drop.
ScratchTest::ScratchTest() : folder_("/var/tmp/sidecard-scratch-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) must(-1, "mkdtemp");
  reporter_ = [this](const jobs::Report& report) {
    const std::lock_guard lock(mutex_);
    log_ += report.note + report.warning;
    if (report.error || !report.findings.empty()) result_ = report;
  };
}

ScratchTest::~ScratchTest() {
  EXPECT_TRUE(remove_tree(folder_));
}

}  // namespace sidecard
