#include "call/progress.hpp"

#include <cmath>
#include <mutex>
#include <utility>

namespace opkit {
namespace {

const ProgressScope*& innermost_scope() {
  thread_local const ProgressScope* scope = nullptr;
  return scope;
}

}  // namespace

struct Progress::Listener {
  std::mutex mutex;
  std::function<void(const ProgressNotice&)> listen;
};

Progress Progress::current() {
  return innermost_scope() != nullptr ? innermost_scope()->progress_ : Progress();
}

void Progress::operator()(double done, std::optional<double> total, std::string message) const {
  if (!listener_ || !std::isfinite(done)) return;
  if (total && !std::isfinite(*total)) total.reset();
  const std::scoped_lock lock(listener_->mutex);
  if (listener_->listen) listener_->listen({done, total, std::move(message)});
}

ProgressScope::ProgressScope(const std::function<void(const ProgressNotice&)>& listen)
    : outer_(std::exchange(innermost_scope(), this)) {
  if (!listen) return;
  progress_.listener_ = std::make_shared<Progress::Listener>();
  progress_.listener_->listen = listen;
}

ProgressScope::~ProgressScope() {
  innermost_scope() = outer_;
  if (!progress_.listener_) return;
  const std::scoped_lock lock(progress_.listener_->mutex);
  progress_.listener_->listen = nullptr;
}

}  // namespace opkit
