// LocalTensor and GlobalTensor.
#pragma once

#include <cstdint>

#include "emulator/core.h"
#include "emulator/language.h"
#include "emulator/launch_context.h"

namespace emulator {

struct Buffer {
  uint8_t* data = nullptr;  // `storage`, or in fast mode the GM that a copy-in left in place.
  uint8_t* storage = nullptr;
  uint32_t bytes = 0;
  bool read_only = false;
  Space space = Space::kUb;
  uint64_t filled = 0;  // How far copies have reached since AllocTensor.
};

}  // namespace emulator

namespace AscendC {

template <typename T>
class LocalTensor {
 public:
  LocalTensor() = default;
  LocalTensor(emulator::Buffer* buffer, uint64_t byte_offset)
      : buffer_(buffer), byte_offset_(byte_offset) {}

  LocalTensor operator[](uint32_t offset) const {
    return {buffer_, byte_offset_ + offset * sizeof(T)};
  }
  template <typename U>
  LocalTensor<U> ReinterpretCast() const {
    return {buffer_, byte_offset_};
  }
  T* GetPhyAddr() const { return reinterpret_cast<T*>(buffer_->data + byte_offset_); }

#if ASCOPS_STRICT
  T GetValue(uint32_t index, EMULATOR_SITE) const {
    emulator::Core::Current().AccessScalar(GetPhyAddr() + index, sizeof(T), false, site);
    return GetPhyAddr()[index];
  }
  void SetValue(uint32_t index, T value, EMULATOR_SITE) const {
    emulator::Core::Current().AccessScalar(GetPhyAddr() + index, sizeof(T), true, site);
    GetPhyAddr()[index] = value;
  }
#endif

  emulator::Buffer& buffer() const { return *buffer_; }
  uint64_t byte_offset() const { return byte_offset_; }

 private:
  emulator::Buffer* buffer_ = nullptr;
  uint64_t byte_offset_ = 0;
};

template <typename T>
class GlobalTensor {
 public:
  void SetGlobalBuffer(T* buffer, uint64_t bufferSize = 0) {
    base_ = data_ = reinterpret_cast<uint8_t*>(buffer);
    end_ = base_ + bufferSize * sizeof(T);
  }
  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor moved = *this;
    moved.data_ += offset * sizeof(T);
    return moved;
  }

  uint8_t* base() const { return base_; }
  uint8_t* data() const { return data_; }
  uint8_t* end() const { return end_; }

 private:
  uint8_t* base_ = nullptr;
  uint8_t* data_ = nullptr;
  uint8_t* end_ = nullptr;
};

}  // namespace AscendC
