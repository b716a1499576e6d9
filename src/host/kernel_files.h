#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// The small text files in /proc and the cgroup tree. A file that is missing reads as empty,
// since processes and cgroups vanish at any moment.
namespace sidecard::host {

std::string read_kernel_file(const std::string& path);

std::string read_process_file(pid_t pid, std::string_view name);

Result<> write_process_file(pid_t pid, std::string_view name, std::string_view text);

// A file that holds one number. "max" is none.
std::optional<uint64_t> read_number(const std::string& path);

// The number on the line that starts with the word `key`, as in "anon 4096" or "Pss: 12 kB"; else 0.
uint64_t keyed_number(std::string_view text, std::string_view key);

std::vector<pid_t> parse_pids(std::string_view text);

// A numeric field of /proc/PID/stat, counted from 1 as in proc(5).
uint64_t stat_field(std::string_view stat, size_t number);

// An ordinary user may be unable to lower the value, which is harmless.
void set_oom_score_adjust(pid_t pid, int value);

// Where cgroup v2 is mounted.
const std::string& cgroup_root();

// The folder of a process's cgroup, or empty.
std::string cgroup_of(pid_t pid);

}  // namespace sidecard::host
