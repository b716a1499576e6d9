#include "session/json_rpc.h"

#include "base/json.h"
#include "base/text.h"

namespace sidecard::session {

namespace {

// Which half of a surrogate pair `text` starts with, if any.
enum class Half { none, high, low };

Half escaped_half(std::string_view text) {
  if (text.size() < 4 || !(text.starts_with("\\ud") || text.starts_with("\\uD"))) return Half::none;
  if (std::string_view("89abAB").find(text[3]) != std::string_view::npos) return Half::high;
  return std::string_view("cdefCDEF").find(text[3]) != std::string_view::npos ? Half::low : Half::none;
}

// JavaScript sends half a pair when it cuts a string inside an emoji. JSON allows that and our parser does
// not, so the request's id would be lost, and its client would wait in vain.
void replace_lone_surrogates(std::string& json) {
  constexpr std::string_view replacement = "\\ufffd";
  constexpr size_t length = replacement.size();
  for (size_t at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    const std::string_view rest = std::string_view(json).substr(at);
    const Half half = rest.size() < length ? Half::none : escaped_half(rest);
    if (half == Half::high && escaped_half(rest.substr(length)) == Half::low) {
      at += length;
    } else if (half != Half::none) {
      json.replace(at, length, replacement);
    }
  }
}

}  // namespace

// Its responses leave together, once the last is there.
struct JsonRpc::Batch {
  static constexpr size_t max_size = 1024;

  size_t unanswered = 0;
  Json responses = Json::array();
};

void JsonRpc::receive(std::string_view bytes) {
  if (const Result<> appended = lines_.append(bytes); !appended) {
    refuse({}, Code::parse_error, appended.error().message);
  }
  while (lines_.has_message()) receive_line(lines_.take());
}

void JsonRpc::receive_line(std::string line) {
  if (trim(line).empty()) return;
  replace_lone_surrogates(line);
  const Result<Json> message = control::parse_message(std::exchange(line, {}));
  if (!message) return refuse({}, Code::parse_error, message.error().message);
  message->is_array() ? receive_batch(*message) : receive_message(*message, nullptr);
}

void JsonRpc::receive_batch(const Json& messages) {
  if (!dialect_.has_batches) {
    return refuse({}, Code::invalid_request, "this revision has no batches; send one message a line");
  }
  if (messages.empty() || messages.size() > Batch::max_size) {
    return refuse({}, Code::invalid_request, fmt::format("a batch has 1 to {} messages", Batch::max_size));
  }
  const auto batch = std::make_shared<Batch>(Batch{.unanswered = messages.size()});
  for (const Json& message : messages) receive_message(message, batch);
}

void JsonRpc::receive_message(const Json& message, const std::shared_ptr<Batch>& batch) {
  const Json& id = member_of(message, "id");
  const Json& method = member_of(message, "method");
  const Json& params = member_of(message, "params");
  const bool has_id = id.is_string() || id.is_number_integer();
  const Ticket ticket{.id = has_id ? id : Json(), .batch = batch};

  // A response, although we ask nothing. An error in return could start an endless exchange.
  if (method.is_null() && (message.contains("result") || message.contains("error"))) return drop(ticket);
  if (member_of(message, "jsonrpc") != "2.0" || !method.is_string() || has_id != message.contains("id")) {
    return refuse(ticket, Code::invalid_request,
                  R"(a request needs "jsonrpc": "2.0", a method, and a string or an integer as its id)");
  }
  if (!has_id) {
    events_.notification(method, params);
    return drop(ticket);
  }
  if (params.is_array()) return refuse(ticket, Code::invalid_params, "params must be an object");
  if (!params.is_object() && !params.is_null()) {
    return refuse(ticket, Code::invalid_request, "params must be an object");
  }
  events_.request(ticket, method, params);
}

void JsonRpc::respond(const Ticket& ticket, Json result) {
  answer(ticket, "result", std::move(result));
}

void JsonRpc::refuse(const Ticket& ticket, Code code, const std::string& message, const Json& data) {
  Json error = {{"code", static_cast<int>(code)}, {"message", message}};
  if (!data.is_null()) error["data"] = data;
  answer(ticket, "error", std::move(error));
}

void JsonRpc::answer(const Ticket& ticket, const char* kind, Json content) {
  Json response = {{"jsonrpc", "2.0"}, {kind, std::move(content)}};
  if (!ticket.id.is_null() || dialect_.unknown_id_is_null) response["id"] = ticket.id;
  if (!ticket.batch) return send(response);
  ticket.batch->responses.push_back(std::move(response));
  drop(ticket);
}

void JsonRpc::drop(const Ticket& ticket) {
  if (ticket.batch && --ticket.batch->unanswered == 0 && !ticket.batch->responses.empty()) {
    send(ticket.batch->responses);
  }
}

void JsonRpc::notify(const std::string& method, const Json& params) {
  send({{"jsonrpc", "2.0"}, {"method", method}, {"params", params}});
}

void JsonRpc::send(const Json& message) const {
  events_.send(to_text(message) + '\n');
}

}  // namespace sidecard::session
