#include "sandbox/os/setup_fixes.hpp"

#include <fmt/core.h>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {

std::string namespace_fix(const std::string& program, const std::string& root) {
  const auto setting_is = [&](const char* name, std::string_view value) {
    return trim(read_file(root + "/proc/sys/" + name, kib).value_or("")) == value;
  };
  Strings fixes;
  if (exists(root + "/.dockerenv") || exists(root + "/run/.containerenv")) {
    fixes.emplace_back(
        "This is a container. These flags of `docker run` allow namespaces, and weaken the container's own "
        "walls:\n"
        "  --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
        "systempaths=unconfined");
  }
  if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    fixes.push_back(fmt::format(
        "AppArmor restricts user namespaces, as on Ubuntu 24.04. Save this as /etc/apparmor.d/opkit:\n"
        "  abi <abi/4.0>,\n"
        "  profile opkit \"{}\" flags=(unconfined) {{\n"
        "    userns,\n"
        "  }}\n"
        "and load it: sudo apparmor_parser -r /etc/apparmor.d/opkit",
        program));
  }
  if (setting_is("kernel/unprivileged_userns_clone", "0"))
    fixes.emplace_back("Allow user namespaces: sudo sysctl -w kernel.unprivileged_userns_clone=1");
  if (setting_is("user/max_user_namespaces", "0"))
    fixes.emplace_back("Allow user namespaces: sudo sysctl -w user.max_user_namespaces=15000");
  if (!fixes.empty()) return join(fixes, "\n");
  return "Run opkit outside any other sandbox or chroot, and see that the sysctl user.max_user_namespaces is "
         "not used up.";
}

std::string landlock_fix(const Context& caller) {
  if (!caller.variable("OPKIT_LANDLOCK_ABI").empty()) return "unset OPKIT_LANDLOCK_ABI";
  return "Use Linux 5.13 or later, with landlock in /sys/kernel/security/lsm (the boot parameter lsm= sets "
         "that list). "
         "In a container, its seccomp profile must allow the landlock calls.";
}

}  // namespace opkit
