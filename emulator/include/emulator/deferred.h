// Lets fast mode write a result straight to global memory.
//
// While a VECOUT tensor is held, register and SIMT functions are recorded instead of run. If the
// tensor is then stored as a single burst, they run with their pointers redirected to the burst's
// destination, which saves the copy. Any other call first runs them on the tensor itself. Strict
// mode refuses a kernel whose functions write past such a burst.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <tuple>
#include <type_traits>

#include "emulator/bursts.h"
#include "emulator/tensor.h"

namespace emulator {

class DeferredCalls {
 public:
  void Open(Buffer& output) {
    Flush();
    output_ = &output;
  }

  // Calls `function` now, or records the call. It may read `kOverrun` bytes past its data.
  template <auto function, uint32_t kOverrun = 0, typename... Args>
  void Call(Args... args) {
    if (output_ != nullptr && destination_ == nullptr && count_ < calls_.size()) {
      using Arguments = std::tuple<Args...>;
      static_assert(sizeof(Arguments) <= sizeof(Recorded::arguments));
      overrun_ = std::max(overrun_, kOverrun);
      Recorded& call = calls_[count_++];
      new (call.arguments) Arguments(args...);
      call.run = [](const void* arguments, const DeferredCalls& deferred, std::ptrdiff_t shift) {
        std::apply([&](auto... each) { function(deferred.Redirected(each, shift)...); },
                   *static_cast<const Arguments*>(arguments));
      };
      return;
    }
    Flush();
    function(args...);
  }

  // Returns true if the copy is recorded. `room` is how far the destination tensor reaches.
  bool Store(const uint8_t* local, uint8_t* destination, int64_t room, const Bursts& bursts) {
    const bool fits = bursts.count == 1 && bursts.bytes + overrun_ <= room;
    if (output_ == nullptr || destination_ != nullptr || local != output_->storage || !fits) {
      Flush();
      return false;
    }
    destination_ = destination;
    bytes_ = bursts.bytes;
    return true;
  }

  void Close(const Buffer& output) {
    if (output_ != &output || destination_ == nullptr) return Flush();
    Run(destination_ - output_->storage);
  }

  void Flush() {
    if (output_ == nullptr) return;
    const uint8_t* storage = output_->storage;
    uint8_t* destination = destination_;
    Run(0);
    if (destination != nullptr) CopyBursts<true>(destination, 0, storage, 0, 1, bytes_);
  }

 private:
  struct Recorded {
    void (*run)(const void* arguments, const DeferredCalls& deferred, std::ptrdiff_t shift);
    alignas(8) uint8_t arguments[232];
  };

  template <typename T>
  bool Inside(T value) const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<uintptr_t>(value) - reinterpret_cast<uintptr_t>(output_->storage) <
             output_->bytes;
    }
    return false;
  }

  template <typename T>
  T Redirected(T value, std::ptrdiff_t shift) const {
    if constexpr (std::is_pointer_v<T>) {
      if (Inside(value)) return reinterpret_cast<T>(reinterpret_cast<uint8_t*>(value) + shift);
    }
    return value;
  }

  void Run(std::ptrdiff_t shift) {
    for (uint32_t i = 0; i < count_; ++i) calls_[i].run(calls_[i].arguments, *this, shift);
    count_ = overrun_ = 0;
    output_ = nullptr;
    destination_ = nullptr;
  }

  Buffer* output_;
  uint8_t* destination_;
  int64_t bytes_;
  uint32_t count_;
  uint32_t overrun_;
  std::array<Recorded, 64> calls_;
};

inline thread_local DeferredCalls deferred;

}  // namespace emulator
