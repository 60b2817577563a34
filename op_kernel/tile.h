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

}  // namespace ascops
