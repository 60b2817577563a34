// Matrices in L1, and the copies from GM that fill them.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/tile/cube_shape.h"

namespace ascops {

// A copy of `count` matrices, which start `src_step` elements apart in GM and `dst_rows` in L1.
struct Matrices {
  uint32_t count = 1;
  int64_t src_step = 0;
  uint32_t dst_rows = 0;
};

// In NZ: strips 32 bytes wide, each `rows` long.
template <typename T>
struct L1Matrix {
  static constexpr uint32_t kStrip = kBlockBytes / sizeof(T);

  AscendC::LocalTensor<T> tensor;
  uint32_t rows;

  // `column` starts a strip.
  __aicore__ inline L1Matrix From(uint32_t row, uint32_t column = 0) const {
    return {tensor[row * kStrip + column * rows], rows};
  }

  // Sets `count` rows to a pattern of bits.
  __aicore__ inline void Fill(uint32_t count, uint32_t columns, uint32_t bits = 0) const {
    if (count == 0) return;
    AscendC::InitConstValue(
        tensor.template ReinterpretCast<uint32_t>(),
        AscendC::InitConstValueParams<uint32_t>{static_cast<uint16_t>(CeilDiv(columns, kStrip)),
                                                static_cast<uint16_t>(count),
                                                static_cast<uint16_t>(rows - count), bits});
  }

  // Copies `count` rows that lie `pitch` elements apart in GM.
  __aicore__ inline void Copy(const AscendC::GlobalTensor<T>& src, uint32_t count, uint32_t columns,
                              int64_t pitch, Matrices matrices = {}) const {
    constexpr uint32_t kMostMatrices = 4095;
    const bool pitch_fits = pitch >= 1 && pitch <= kMostNdPitch;
    const bool steps_fit = matrices.count <= kMostMatrices && matrices.src_step <= kMostNdPitch &&
                           matrices.dst_rows * kStrip <= kMostNzRows;
    const AscendC::Nd2NzParams params{
        static_cast<uint16_t>(steps_fit ? matrices.count : 1),
        static_cast<uint16_t>(pitch_fits ? count : 1),
        static_cast<uint16_t>(columns),
        static_cast<uint16_t>(steps_fit ? matrices.src_step : 0),
        static_cast<uint16_t>(pitch_fits ? pitch : 1),
        static_cast<uint16_t>(rows),
        1,
        static_cast<uint16_t>(steps_fit ? matrices.dst_rows * kStrip : 0)};
    for (uint32_t row = 0; row < (pitch_fits ? 1 : count); ++row) {
      uint32_t to = row * kStrip;
      int64_t from = row * pitch;
      for (uint32_t left = steps_fit ? 1 : matrices.count; left > 0; --left) {
        AscendC::DataCopy(tensor[to], src[from], params);
        to += matrices.dst_rows * kStrip;
        from += matrices.src_step;
      }
    }
  }

#if ASCOPS_REGBASE
  // The same from matrices whose columns are contiguous, and `pitch` elements apart.
  __aicore__ inline void CopyTransposed(const AscendC::GlobalTensor<T>& src, uint32_t count,
                                        uint32_t columns, int64_t pitch, Matrices matrices) const {
    const AscendC::Dn2NzParams params{1,
                                      static_cast<uint16_t>(count),
                                      columns,
                                      0,
                                      static_cast<uint64_t>(pitch),
                                      static_cast<uint16_t>(rows),
                                      1,
                                      0};
    for (uint32_t i = 0; i < matrices.count; ++i)
      AscendC::DataCopy(tensor[i * matrices.dst_rows * kStrip], src[i * matrices.src_step], params);
  }
#endif
};

// One buffer of L1 that is filled seldom, and multiplied many times.
template <typename T>
class L1Buffer {
 public:
  // A buffer of no bytes is never used.
  __aicore__ inline L1Buffer(AscendC::TPipe& pipe, uint32_t bytes) {
    if (bytes > 0) pipe.InitBuffer(queue_, 1, bytes);
  }

  __aicore__ inline AscendC::LocalTensor<T> Replace() {
    Release();
    holds_ = true;
    return held_ = queue_.template AllocTensor<T>();
  }
  __aicore__ inline void Ready() {
    queue_.EnQue(held_);
    held_ = queue_.template DeQue<T>();
  }
  __aicore__ inline void Release() {
    if (holds_) queue_.FreeTensor(held_);
    holds_ = false;
  }

  __aicore__ inline bool holds() const { return holds_; }
  __aicore__ inline const AscendC::LocalTensor<T>& held() const { return held_; }

 private:
  AscendC::TQue<AscendC::TPosition::B1, 1> queue_;
  AscendC::LocalTensor<T> held_;
  bool holds_ = false;
};

}  // namespace ascops
