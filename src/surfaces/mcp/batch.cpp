#include "surfaces/mcp/batch.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

namespace opkit::mcp {
namespace {

/// Sends the responses when its last holder lets go.
class BatchResponses {
 public:
  explicit BatchResponses(Send send) : send_(std::move(send)) {}
  BatchResponses(const BatchResponses&) = delete;
  BatchResponses& operator=(const BatchResponses&) = delete;
  ~BatchResponses() {
    if (!responses_.empty()) send_(responses_);
  }

  void take(const Json& message) {
    if (message.contains("method")) {
      send_(message);
      return;
    }
    const std::scoped_lock lock(mutex_);
    responses_.push_back(for_revision(message, batching_revision));
  }

 private:
  Send send_;
  std::mutex mutex_;
  Json responses_ = Json::array();
};

/// Holds the batch open for one message. A call that has become a job keeps its way back long after its
/// response, and a cancelled one drops it without any.
class BatchMember {
 public:
  explicit BatchMember(std::shared_ptr<BatchResponses> batch) : batch_(std::move(batch)) {}

  void send(const Json& message) {
    const std::scoped_lock lock(mutex_);
    if (batch_) batch_->take(message);
    if (!message.contains("method")) batch_.reset();
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<BatchResponses> batch_;
};

}  // namespace

bool needs_answer(const Batch& batch) {
  return std::ranges::any_of(
      batch, [](const auto& message) { return !message || message->kind == Message::Kind::request; });
}

void answer_batch(Batch batch, const Send& send, const std::function<void(Message, const Send&)>& handle) {
  const auto responses = std::make_shared<BatchResponses>(send);
  for (auto& message : batch) {
    if (!message) {
      responses->take(message.error());
      continue;
    }
    handle(std::move(*message),
           [place = std::make_shared<BatchMember>(responses)](const Json& answer) { place->send(answer); });
  }
}

}  // namespace opkit::mcp
