#pragma once

#include <string>
#include <string_view>

#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/listener.hpp"
#include "sandbox/os/process_memory.hpp"

namespace opkit::broker {

/// The memory of the thread that made a trapped call. Errors are EFAULT, or EPERM where it is closed.
class CallersMemory {
 public:
  CallersMemory(const Listener& listener, const Notice& notice) : listener_(listener), notice_(notice) {}

  [[nodiscard]] OrErrno<std::string> bytes_at(std::uint64_t address, std::size_t size) const {
    std::string bytes(size, '\0');
    const int error = read_memory(notice_.thread, address, bytes.data(), size);
    return error == 0 ? OrErrno<std::string>(std::move(bytes)) : errno_of(error);
  }

  template <class Value>
  [[nodiscard]] OrErrno<Value> value_at(std::uint64_t address) const {
    Value value{};
    const int error = read_memory(notice_.thread, address, &value, sizeof value);
    return error == 0 ? OrErrno<Value>(value) : errno_of(error);
  }

  // Both give an errno, or 0.
  [[nodiscard]] int put_bytes(std::uint64_t address, std::string_view bytes) const {
    return put(address, bytes.data(), bytes.size());
  }

  template <class Value>
  [[nodiscard]] int put_value(std::uint64_t address, Value value) const {
    return put(address, &value, sizeof value);
  }

 private:
  // Once the thread has gone, its id may be a stranger's.
  [[nodiscard]] int put(std::uint64_t address, const void* from, std::size_t size) const {
    if (!listener_.is_waiting(notice_)) return ESRCH;
    const auto count = write_process_memory(notice_.thread, address, from, size);
    if (count < 0) return errno;
    return static_cast<std::size_t>(count) == size ? 0 : EFAULT;
  }

  const Listener& listener_;
  const Notice& notice_;
};

}  // namespace opkit::broker
