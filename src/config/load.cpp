#include "config/load.h"

#include <filesystem>

#include "base/files.h"
#include "config/locate.h"
#include "config/sections.h"

namespace sidecard::config {
namespace {

// Links stay as they are, so that a reload follows one that has been switched since.
Result<ServerSpec> spec_for_file(const std::string& path) {
  std::error_code error;
  const std::filesystem::path file = tidy_path(std::filesystem::absolute(path, error).native());
  if (error) return fail_with_code(error.value(), "cannot find the folder of " + path);
  const bool is_system = file.parent_path() == system_folder ||
                         std::filesystem::equivalent(file.parent_path(), system_folder, error);
  return ServerSpec{.file = file, .is_system = is_system, .name = file.stem()};
}

}  // namespace

Failed too_large(const std::string& path) {
  return fail("{}: larger than {}, the limit for a configuration", path, format_bytes(max_file_bytes));
}

Result<ServerSpec> load(const std::string& path) {
  const auto text = read_file(path, max_file_bytes);
  if (text) return parse(*text, path);
  return text.error().code == EFBIG ? too_large(path) : Failed(text.error());
}

Result<ServerSpec> parse(std::string_view text, const std::string& path, ReadFile read) {
  if (text.size() > max_file_bytes) return too_large(path);
  const Value document = TRY(parse_document(text, path));
  ServerSpec server = TRY(spec_for_file(path));
  server.text = text;
  Source source{server.file.substr(0, server.file.rfind('/')), read, Faults(path)};
  read_server(Field(document, "server", source), server);
  if (!source.faults.empty()) return Failed(Error{source.faults.report()});
  return server;
}

}  // namespace sidecard::config
