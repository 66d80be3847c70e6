#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace opkit {

/// Tells a function's caller how far it has come. A function takes it after its arguments. Copies may be
/// used from any thread, and do nothing once the call has ended.
class Progress {
 public:
  /// That of the call which this thread is running, for a `Handler`.
  static Progress current();

  void operator()(double done, std::optional<double> total = {}, std::string message = {}) const;

  /// For counts, such as `progress(at, items.size())`.
  template <std::integral Done, std::integral Total>
  void operator()(Done done, Total total, std::string message = {}) const {
    (*this)(static_cast<double>(done), static_cast<double>(total), std::move(message));
  }

 private:
  friend class ProgressScope;
  struct Listener;
  std::shared_ptr<Listener> listener_;
};

}  // namespace opkit
