// A local tensor whose element type is known only when the kernel runs. One binary then serves
// every dtype, and only the innermost loops are templates.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/common/basics.h"

namespace ascops {

using Bytes = AscendC::LocalTensor<uint8_t>;
using Floats = AscendC::LocalTensor<float>;

struct Tile {
  Bytes bytes;
  Dtype dtype;

  template <typename T>
  ASCOPS_INLINE __aicore__ AscendC::LocalTensor<T> As() const {
    return bytes.template ReinterpretCast<T>();
  }
};

template <typename T>
__aicore__ inline __ubuf__ T* AddressOf(const Tile& tile) {
  return (__ubuf__ T*)tile.bytes.GetPhyAddr();
}

__aicore__ inline void Zero(const Tile& tile, uint32_t count) {
  const auto words = static_cast<int32_t>(count * SizeOf(tile.dtype) / sizeof(uint16_t));
  AscendC::Duplicate(tile.As<uint16_t>(), uint16_t{0}, words);
  AscendC::PipeBarrier<PIPE_V>();
}

// By default the chip may round infinity to the largest finite value, and NaN to 0.
class KeepNonFinite {
 public:
#if ASCOPS_REGBASE
  __aicore__ inline KeepNonFinite() : before_(AscendC::GetCtrlSpr<48, 48>()) {
    AscendC::SetCtrlSpr<48, 48>(1);
  }
  __aicore__ inline ~KeepNonFinite() { AscendC::SetCtrlSpr<48, 48>(before_); }

 private:
#else
  // CANN 9.0 has no SetCtrlSpr for A2, only the built-ins under it. The other bits are left alone.
  __aicore__ inline KeepNonFinite() : before_(Exchange(kBit)) {}
  __aicore__ inline ~KeepNonFinite() { Exchange(before_); }

 private:
  __aicore__ static inline int64_t Exchange(int64_t bit) {
    using namespace AscendC;  // CANN's CPU debugger declares the built-ins there.
    const int64_t control = get_ctrl();
    set_ctrl((control & ~kBit) | bit);
    return control & kBit;
  }
  static constexpr int64_t kBit = int64_t{1} << 48;
#endif
  int64_t before_;
};

}  // namespace ascops
