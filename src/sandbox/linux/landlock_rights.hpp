#pragma once

#include <cstdint>

// Landlock's numbers, since Debian 12's headers stop at ABI 2.
namespace opkit::landlock {

inline constexpr std::uint64_t execute = 1U << 0U;
inline constexpr std::uint64_t write_file = 1U << 1U;
inline constexpr std::uint64_t read_file = 1U << 2U;
inline constexpr std::uint64_t read_folder = 1U << 3U;
inline constexpr std::uint64_t remove_file = 1U << 5U;
inline constexpr std::uint64_t make_character_device = 1U << 6U;
inline constexpr std::uint64_t make_file = 1U << 8U;
inline constexpr std::uint64_t make_socket = 1U << 9U;
inline constexpr std::uint64_t make_block_device = 1U << 11U;
inline constexpr std::uint64_t all_of_abi_1 = (1U << 13U) - 1;
inline constexpr std::uint64_t refer = 1U << 13U;
inline constexpr std::uint64_t truncate = 1U << 14U;
inline constexpr std::uint64_t connect_socket = 1U << 16U;
inline constexpr std::uint64_t scope_abstract_sockets = 1U << 0U;
inline constexpr std::uint64_t scope_signals = 1U << 1U;

inline constexpr int abi_with_refer = 2;
inline constexpr int abi_with_truncate = 3;
inline constexpr int abi_with_scopes = 6;
inline constexpr int abi_with_sockets = 9;

inline constexpr std::uint64_t for_files = execute | write_file | read_file | truncate | connect_socket;
inline constexpr std::uint64_t reading = execute | read_file | read_folder;
inline constexpr std::uint64_t writing =
    (all_of_abi_1 | refer | truncate) & ~(make_character_device | make_block_device);

}  // namespace opkit::landlock
