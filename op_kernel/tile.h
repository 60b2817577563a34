// A local tensor whose element type is known only when the kernel runs. One binary then serves
// every dtype, and only the innermost loops are templates.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/common.h"

namespace ascops {

using Bytes = AscendC::LocalTensor<uint8_t>;
using Floats = AscendC::LocalTensor<float>;

struct Tile {
  Bytes bytes;
  Dtype dtype;

  template <typename T>
  __aicore__ inline AscendC::LocalTensor<T> As() const {
    return bytes.template ReinterpretCast<T>();
  }
};

template <typename T>
__aicore__ inline __ubuf__ T* AddressOf(const Tile& tile) {
  return (__ubuf__ T*)tile.bytes.GetPhyAddr();
}

// By default the chip may round infinity to the largest finite value, and NaN to 0.
class KeepNonFinite {
 public:
#if ASCOPS_REGBASE
  __aicore__ inline KeepNonFinite() : before_(AscendC::GetCtrlSpr<48, 48>()) {
    AscendC::SetCtrlSpr<48, 48>(1);
  }
  __aicore__ inline ~KeepNonFinite() { AscendC::SetCtrlSpr<48, 48>(before_); }
#else
  // CANN 9.0 has no SetCtrlSpr for A2, only the built-ins under it. The other bits are left alone.
  __aicore__ inline KeepNonFinite() : before_(get_ctrl() & kBit) { set_ctrl(get_ctrl() | kBit); }
  __aicore__ inline ~KeepNonFinite() { set_ctrl((get_ctrl() & ~kBit) | before_); }
  static constexpr int64_t kBit = int64_t{1} << 48;
#endif

 private:
  int64_t before_;
};

}  // namespace ascops
