#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

// Whole messages of words and descriptors, between two processes of one user, through a socket file whose
// path may be of any length. A failure leaves its cause in errno.
namespace opkit {

inline constexpr std::size_t most_message_descriptors = 8;

struct Message {
  Strings words;  ///< None holds a NUL.
  std::vector<Fd> descriptors;
};

/// Takes the name from any earlier socket. Accepting does not block.
Fd listen_for_messages(const std::string& path);
Fd connect_for_messages(const std::string& path);
/// Never waits. It fails for more than 64 KiB.
bool send_message(const Fd& socket, const Strings& words, const std::vector<int>& descriptors = {});
/// Nothing where the other end has gone, or nothing came in time.
std::optional<Message> receive_message(const Fd& socket, int milliseconds);

}  // namespace opkit
