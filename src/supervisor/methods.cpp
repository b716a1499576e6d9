#include "base/json.h"
#include "base/log.h"
#include "control/supervisor_interface.h"
#include "host/child_variables.h"
#include "supervisor/supervisor.h"

namespace sidecard::supervisor {

lifecycle::RequestId Supervisor::await_answer(Reply reply) {
  requests_.emplace(++last_request_, std::move(reply));
  return last_request_;
}

void Supervisor::add_methods() {
  using control::Access;
  using CallPointer = std::shared_ptr<control::Call>;
  control::Server& server = *resources_.control;
  const std::string interface = "io.sidecard.Supervisor";
  server.add_interface(interface, embedded::supervisor_interface);

  server.add_method(interface + ".Status", Access::member, [this](const CallPointer& call) {
    status_.fetch([call](const Result<const Json*>& status) {
      status ? call->reply(**status) : call->fail(status.error().message);
    });
  });
  server.add_method(interface + ".Environment", Access::member, [this](const CallPointer& call) {
    call->reply({{"variables", host::discovery_variables(plan_.spec, plan_.site)}});
  });
  server.add_method(interface + ".Reload", Access::owner, [this](const CallPointer& call) {
    reload([call](const auto& changes) {
      changes ? call->reply({{"changes", *changes}}) : call->fail(changes.error().message);
    });
  });
  for (const auto& [method, verb] :
       {std::pair("Start", lifecycle::Verb::start), std::pair("Stop", lifecycle::Verb::stop),
        std::pair("Restart", lifecycle::Verb::restart)}) {
    server.add_method(interface + "." + method, Access::owner,
                      [this, method = method, verb = verb](const CallPointer& call) {
                        const std::string sidecar = call->parameters().at("sidecar");
                        if (machine_.find(sidecar) != nullptr) {
                          log::info(
                              fmt::format("{} of {} requested by uid {}", method, sidecar, call->caller()),
                              reports_.fields_for(sidecar));
                        }
                        const auto reply = [call](const auto& outcome) {
                          outcome ? call->reply({}) : call->fail(outcome.error().message);
                        };
                        post(lifecycle::event::Operate{await_answer(reply), verb, sidecar});
                      });
  }
}

}  // namespace sidecard::supervisor
