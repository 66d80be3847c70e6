#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <string_view>

// How much output each agent host shows its model. The figures come from running the real hosts.
namespace opkit {

struct OutputLimit {
  std::size_t bytes;
  std::size_t lines = std::numeric_limits<std::size_t>::max();
};

/// Less what the host itself adds, such as the exit code.
struct ShellOutput {
  OutputLimit success;
  OutputLimit failure;
  OutputLimit end;  ///< What it keeps of the end of longer output.
};

struct HostOutput {
  std::string_view id;  ///< As `opkit install` takes it.
  std::string_view name;
  ShellOutput shell;
};

// Claude Code reads only the start of a longer output. Codex keeps more for a model that it knows.
inline constexpr auto host_outputs = std::to_array<HostOutput>({
    {"claude", "Claude Code", {.success = {30'000}, .failure = {9'980}, .end = {4'980}}},
    {"codex", "Codex", {.success = {10'000}, .failure = {10'000}, .end = {5'000}}},
    {"gemini", "Gemini CLI", {.success = {39'800}, .failure = {39'800}, .end = {31'800}}},
    {"opencode",
     "opencode",
     {.success = {51'200, 1'999}, .failure = {51'200, 1'999}, .end = {51'200, 1'999}}},
});

}  // namespace opkit
