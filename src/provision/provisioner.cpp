#include "provision/provisioner.h"

#include <unistd.h>

#include "base/loop.h"

namespace sidecard::provision {
namespace {

Result<Provisioned> find_in_place(const config::ServerSpec& spec, const host::Site& site) {
  for (const config::AssetSpec& asset : spec.assets) {
    const std::string path = site.cache_dir + "/" + asset.destination;
    if (access(path.c_str(), F_OK) < 0) return fail_errno("cannot find asset {} at {}", asset.name, path);
  }
  if (!spec.environment) return Provisioned{};
  if (access((site.build_dir + "/bin/python").c_str(), X_OK) < 0) {
    return fail_errno("cannot find a Python environment in {}", site.build_dir);
  }
  return Provisioned{.environment = site.build_dir};
}

class InPlace final : public Provisioner {
 public:
  InPlace(Result<Provisioned> result, Events events)
      : timer_([result = std::move(result), done = std::move(events.done)] { done(result); }) {
    timer_.fire_in(0s);
  }
  void cancel() override {}

 private:
  Timer timer_;
};

}  // namespace

std::unique_ptr<Provisioner> Provisioner::start(host::Launcher& /*launcher*/, const config::ServerSpec& spec,
                                                const host::Site& site, Options /*options*/, Events events) {
  return std::make_unique<InPlace>(find_in_place(spec, site), std::move(events));
}

}  // namespace sidecard::provision
