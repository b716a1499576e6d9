#pragma once

#include <string>
#include <vector>

#include "terminal/screen.h"

namespace sidecard::terminal {

// Aligned, indented columns under their headings. A column without any text is left out, and so are the last
// ones if the screen is too narrow for them.
std::string table(const std::vector<std::string>& headings, const std::vector<std::vector<Cell>>& rows,
                  const Screen& screen);

}  // namespace sidecard::terminal
