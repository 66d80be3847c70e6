#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/base/files.hpp"
#include "core/base/temp_folder.hpp"
#include "sandbox/os/setup_fixes.hpp"

namespace opkit {
namespace {

std::string fix_on_machine_with(const std::string& file, std::string_view content) {
  const auto root = TempFolder::make("machine-").value();
  EXPECT_TRUE(replace_file(root.path() + file, content));
  return namespace_fix("/usr/bin/opkit", root.path()).advice;
}

TEST(SetupFixes, TheFixFollowsTheMachinesSettings) {
  using testing::HasSubstr;
  const std::string apparmor = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
  EXPECT_THAT(fix_on_machine_with(apparmor, "1\n"), HasSubstr("profile opkit \"/usr/bin/opkit\" flags"));
  EXPECT_THAT(fix_on_machine_with(apparmor, "0\n"), testing::Not(HasSubstr("AppArmor")));
  EXPECT_THAT(fix_on_machine_with("/.dockerenv", ""), HasSubstr("--security-opt"));
  EXPECT_THAT(fix_on_machine_with("/proc/sys/user/max_user_namespaces", "0\n"),
              HasSubstr("namespaces=15000"));
  EXPECT_THAT(fix_on_machine_with("/proc/sys/kernel/unprivileged_userns_clone", "0\n"), HasSubstr("clone=1"));
}

TEST(SetupFixes, NoStepIsTakenForAPatternOrInAContainer) {
  const auto root = TempFolder::make("machine-").value();
  ASSERT_TRUE(replace_file(root.path() + "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"));
  EXPECT_EQ(namespace_fix("/opt/my tools/opkit", root.path()).steps.size(), 1);
  EXPECT_TRUE(namespace_fix("/opt/*/opkit", root.path()).steps.empty());
  ASSERT_TRUE(replace_file(root.path() + "/.dockerenv", ""));
  EXPECT_TRUE(namespace_fix("/usr/bin/opkit", root.path()).steps.empty());
}

}  // namespace
}  // namespace opkit
