#include "config/import.h"

#include <unistd.h>

#include <memory>

#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "cli/command.h"
#include "config/load.h"

namespace sidecard::cli {
namespace {

struct ImportOptions {
  std::string file;
  std::vector<std::string> command;
};

Result<int> print_imported(const ImportOptions& options) {
  const bool is_stdin = options.file == "-";
  const std::string input = is_stdin ? "standard input" : options.file;
  const auto json = is_stdin ? read_all(STDIN_FILENO, config::max_file_bytes)
                             : read_file(options.file, config::max_file_bytes);
  if (!json) return json.error().code == EFBIG ? config::too_large(input) : Failed(json.error());
  const auto imported = config::import_workbench_json(*json, options.command);
  if (!imported) return Failed(imported.error().within(input));
  TRY(write_all(STDOUT_FILENO, imported->toml));
  for (const std::string& note : imported->notes) log::warning(note);
  if (options.command.empty())
    log::info(
        R"(the dump does not name the tools; add their modules, such as tools = ["retro.tools"], above the first [[header]])");
  if (const auto spec = config::parse(imported->toml, "output"); !spec) {
    return fail("the result needs editing before it can run:\n{}", spec.error().message);
  }
  return EXIT_SUCCESS;
}

Command import_command() {
  auto options = std::make_shared<ImportOptions>();
  return {
      .name = "import",
      .summary = "Print the TOML for an agora-workbench configuration, with COMMAND as its hosted server",
      .arguments = {{"CONFIG.json", "The output of ServerConfig.model_dump_json(), or - for standard input",
                     &options->file, true}},
      .trailing = &options->command,
      .run = [options] { return print_imported(*options); },
  };
}

const Registration import_registration(200, import_command);

}  // namespace
}  // namespace sidecard::cli
