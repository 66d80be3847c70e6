#pragma once

namespace opkit {

/// A new page of System V shared memory, which is removed with this object.
class MemorySegment {
 public:
  MemorySegment();
  MemorySegment(const MemorySegment&) = delete;
  MemorySegment& operator=(const MemorySegment&) = delete;
  ~MemorySegment();

  /// Negative where none could be made.
  [[nodiscard]] int id() const { return id_; }

 private:
  int id_;
};

bool can_attach_segment(int id);

}  // namespace opkit
