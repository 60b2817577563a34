// TPipe, TQue and TBuf, and the explicit synchronisation calls.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "emulator/core.h"
#include "emulator/costs.h"
#include "emulator/cube.h"
#include "emulator/deferred.h"
#include "emulator/launch.h"
#include "emulator/tensor.h"

enum pipe_t : uint8_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX };

namespace AscendC {

enum class TPosition : uint8_t { VECIN, VECOUT, VECCALC, A1, B1, A2, B2, CO1 };

}  // namespace AscendC

namespace emulator {

// Where a position's buffers are, and the pipes that fill and drain a queue there.
struct Place {
  Space space;
  Pipe producer;
  Pipe consumer;
};

constexpr Place PlaceOf(AscendC::TPosition position) {
  constexpr Place kPlaces[] = {
      {Space::kUb, Pipe::kMte2, Pipe::kVector},   {Space::kUb, Pipe::kVector, Pipe::kMte3},
      {Space::kUb, Pipe::kVector, Pipe::kVector}, {Space::kL1, Pipe::kMte2, Pipe::kMte1},
      {Space::kL1, Pipe::kMte2, Pipe::kMte1},     {Space::kL0A, Pipe::kMte1, Pipe::kCube},
      {Space::kL0B, Pipe::kMte1, Pipe::kCube},    {Space::kL0C, Pipe::kCube, Pipe::kFixpipe}};
  return kPlaces[static_cast<int>(position)];
}

}  // namespace emulator

namespace AscendC {

// The high digit is the pipe that sets the flag, the low one the pipe that waits.
enum class HardEvent : uint8_t {
  MTE2_V = 0x41,
  V_MTE2 = 0x14,
  V_MTE3 = 0x15,
  MTE3_V = 0x51,
  V_S = 0x10,
  S_V = 0x01
};

template <pipe_t pipe>
void PipeBarrier(EMULATOR_SITE) {
  if constexpr (emulator::kStrict) {
    if (pipe == PIPE_S) emulator::Refuse(site, "sync", "the scalar pipe has no PipeBarrier");
    emulator::Pipes& pipes = emulator::Core::Current().pipes();
    pipes.Enqueue(emulator::Pipe{pipe}, emulator::cost::kScalarInstructionCycles);
    pipes.Barrier(emulator::Pipe{pipe});
  }
}

template <HardEvent event>
void SetFlag(int32_t eventID, EMULATOR_SITE) {
  if constexpr (emulator::kStrict) {
    constexpr int kPipes = static_cast<int>(event);
    emulator::Core::Current().SetFlag(emulator::Pipe{kPipes >> 4}, emulator::Pipe{kPipes & 15},
                                      eventID, site);
  }
}

template <HardEvent event>
void WaitFlag(int32_t eventID, EMULATOR_SITE) {
  if constexpr (emulator::kStrict) {
    constexpr int kPipes = static_cast<int>(event);
    emulator::Core::Current().WaitFlag(emulator::Pipe{kPipes >> 4}, emulator::Pipe{kPipes & 15},
                                       eventID, site);
  }
}

template <TPosition pos, int32_t depth>
class TQue {
 public:
  template <typename T>
  LocalTensor<T> AllocTensor(EMULATOR_SITE) {
    // Like the vendor's, this goes round the buffers and skips those in use.
    for (uint32_t tried = 0; tried < count_; ++tried) {
      Slot& slot = slots_[next_];
      next_ = next_ + 1 == count_ ? 0 : next_ + 1;
      if (slot.state != State::kFree) continue;
      slot.state = State::kHeld;
      slot.buffer.data = slot.buffer.storage;
      slot.buffer.filled = 0;
      if constexpr (emulator::kStrict) CurrentCore().Acquire(slot.buffer.storage, site);
      if constexpr (!emulator::kStrict && pos == TPosition::VECOUT)
        emulator::deferred.Open(slot.buffer);
      Await(kProducer, slot);
      return {&slot.buffer, 0};
    }
    emulator::Refuse(site, "queue", "AllocTensor finds no free buffer among ", count_);
  }

  template <typename T>
  bool EnQue(const LocalTensor<T>& tensor, EMULATOR_SITE) {
    Slot& slot = Held(tensor.buffer(), site);
    if (emulator::kStrict && queued_ == depth) {
      emulator::Refuse(site, "queue", "EnQue on a full queue of depth ", depth);
    }
    slot.state = State::kQueued;
    order_[(first_ + queued_++) % depth] = &slot;
    Signal(kProducer, slot);
    return true;
  }

  template <typename T>
  LocalTensor<T> DeQue(EMULATOR_SITE) {
    if (queued_ == 0) emulator::Refuse(site, "queue", "DeQue on an empty queue");
    Slot& slot = *order_[first_];
    first_ = (first_ + 1) % depth;
    --queued_;
    slot.state = State::kHeld;
    Await(kConsumer, slot);
    return {&slot.buffer, 0};
  }

  template <typename T>
  void FreeTensor(LocalTensor<T>& tensor, EMULATOR_SITE) {
    Slot& slot = Held(tensor.buffer(), site);
    slot.state = State::kFree;
    if constexpr (emulator::kStrict) CurrentCore().Release(slot.buffer.storage, site);
    if constexpr (!emulator::kStrict && pos == TPosition::VECOUT)
      emulator::deferred.Close(slot.buffer);
    if constexpr (!emulator::kStrict && kConsumer == emulator::Pipe::kCube)
      emulator::cube::Discard(slot.buffer);
    Signal(kConsumer, slot);
  }

 private:
  friend class TPipe;
  static constexpr uint32_t kMostBuffers = 8;
  static constexpr emulator::Pipe kProducer = emulator::PlaceOf(pos).producer;
  static constexpr emulator::Pipe kConsumer = emulator::PlaceOf(pos).consumer;

  enum class State : uint8_t { kFree, kHeld, kQueued };
  struct Slot {
    emulator::Buffer buffer;
    State state = State::kFree;
    emulator::Event event;
  };

  static emulator::Core& CurrentCore() { return emulator::Core::Current(); }

  static void Signal(emulator::Pipe pipe, Slot& slot) {
    if constexpr (emulator::kStrict) {
      CurrentCore().pipes().Enqueue(pipe, emulator::cost::kScalarSyncCycles);
      slot.event = CurrentCore().pipes().Signal(pipe);
    }
  }

  static void Await(emulator::Pipe pipe, const Slot& slot) {
    if constexpr (emulator::kStrict) {
      CurrentCore().pipes().Enqueue(pipe, emulator::cost::kScalarSyncCycles);
      CurrentCore().pipes().Await(pipe, slot.event);
    }
  }

  Slot& Held(const emulator::Buffer& buffer, emulator::Site site) {
    for (Slot& slot : slots_) {
      if (&slot.buffer == &buffer && slot.state == State::kHeld) return slot;
    }
    emulator::Refuse(site, "queue", "the tensor is free, queued or from another queue");
  }

  std::array<Slot, kMostBuffers> slots_;
  std::array<Slot*, depth> order_{};
  uint32_t count_ = 0;
  uint32_t next_ = 0;
  uint32_t first_ = 0;
  uint32_t queued_ = 0;
};

template <TPosition pos>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> Get(EMULATOR_SITE) {
    if (emulator::kStrict && buffer_.storage == nullptr) {
      emulator::Refuse(site, "queue", "Get on a TBuf that had no InitBuffer");
    }
    return {&buffer_, 0};
  }

 private:
  friend class TPipe;
  emulator::Buffer buffer_;
};

class TPipe {
 public:
  explicit TPipe(EMULATOR_SITE) {
    if constexpr (emulator::kStrict) emulator::Core::Current().OpenPipe(site);
  }
  ~TPipe() {
    if constexpr (emulator::kStrict) emulator::Core::Current().ClosePipe();
  }
  TPipe(const TPipe&) = delete;
  TPipe& operator=(const TPipe&) = delete;

  template <TPosition pos, int32_t depth>
  bool InitBuffer(TQue<pos, depth>& que, uint8_t num, uint32_t len, EMULATOR_SITE) {
    emulator::CheckField(site, "the number of queue buffers", num, 1, que.kMostBuffers);
    if constexpr (emulator::kStrict) {
      // A queued buffer holds an event ID towards the consumer, and a free one towards the
      // producer.
      emulator::Core& core = emulator::Core::Current();
      core.TakeEventIds(que.kConsumer, que.kProducer, num, site);
      core.TakeEventIds(que.kProducer, que.kConsumer, std::min<int32_t>(num, depth), site);
    }
    que.count_ = num;
    for (uint32_t i = 0; i < num; ++i) {
      que.slots_[i].buffer = Allocate(len, true, pos, site);
    }
    return true;
  }

  template <TPosition pos>
  bool InitBuffer(TBuf<pos>& buf, uint32_t len, EMULATOR_SITE) {
    buf.buffer_ = Allocate(len, false, pos, site);
    return true;
  }

 private:
  emulator::Buffer Allocate(uint32_t len, bool queued, TPosition position, emulator::Site site) {
    const bool read_only = position == TPosition::VECIN;
    const emulator::Space space = emulator::PlaceOf(position).space;
    const uint32_t bytes = emulator::WholeBlocks(len);
    uint8_t* storage = nullptr;
    if constexpr (emulator::kStrict) {
      storage = emulator::Core::Current().AddBuffer(space, bytes, queued, read_only, site);
    } else {
      using emulator::kCacheLine;
      storage = emulator::block.memory + used_;
      used_ += (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
    }
    return {storage, storage, bytes, read_only, space};
  }

  uint32_t used_ = 0;
};

}  // namespace AscendC
