#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace opkit::mcp {

/// Lets the thread that has read a quick call also run it, which is faster than waking another. Of two
/// threads, one reads while the other stands by, and takes over if the reader stays away.
class ReadingTurns {
 public:
  /// Returns true once this thread is the reader, or false once the input has ended.
  bool await_turn();
  /// Whether the reader may step away, as the other thread is standing by.
  bool is_covered();
  void step_away();
  /// False where the other thread has taken over.
  bool come_back();
  void end();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t absences_ = 0;
  bool started_ = false;
  bool away_ = false;
  bool standing_by_ = false;
  bool dozing_ = false;
  bool ended_ = false;
};

}  // namespace opkit::mcp
