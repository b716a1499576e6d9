#include "options.h"

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace fake {

Options::Options(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    const std::string flag = argv[index];
    const std::string entry = "\n  " + flag + " ";
    const size_t found = std::string_view(manual).find(entry);
    const bool takes_value = found != std::string_view::npos && manual[found + entry.size()] != ' ';
    if (found == std::string_view::npos || (takes_value && index + 1 == argc)) {
      std::fprintf(stderr, "bad flag %s\n\n%s", flag.c_str(), manual);
      std::exit(2);
    }
    values_[flag] = takes_value ? argv[++index] : "";
  }
}

std::string Options::text(const std::string& flag, const std::string& otherwise) const {
  return has(flag) ? values_.at(flag) : otherwise;
}

}  // namespace fake
