// Loads a product's operands from L1 into L0, a step along k at a time. The layouts of L0A, in
// which A2 and the 950 differ, stay inside this file.
#pragma once

#include "op_kernel/tile/cube_matrix.h"

namespace ascops {

// Makes LoadData 3D read a matrix as an image, a pixel to a row. The operand then has a row for
// each place of the filter, and its columns count [strip of channels][tap][channel].
struct Im2col {
  uint16_t height;
  uint16_t width;
  uint16_t channels;
  uint8_t pad_left;
  uint8_t pad_right;
  uint8_t stride[2];  // Along H and W, like the next two.
  uint8_t taps[2];
  uint8_t dilation[2];
};

template <typename T>
struct CubeOperand {
  L1Matrix<T> matrix;
  bool transposed;     // A product sums along its columns, or if this is set, along its rows.
  uint32_t first = 0;  // Along the other side; a multiple of 16.
  const Im2col* image = nullptr;  // Only for the left operand.
};

// Each load sets its parameters up once, since a step lasts only some hundred cycles. `size` is m
// or n, in whole fractals. Take sets the terms of the steps to come, and Next makes one.
template <typename T>
class Load3D {
 public:
  ASCOPS_INLINE __aicore__ Load3D(const CubeOperand<T>& src, uint32_t size, uint32_t terms)
      : src_(src.matrix.tensor), transposed_(src.transposed) {
    uint32_t columns = transposed_ ? src.first + size : RoundUp(terms, kStrip);
    if (const Im2col* image = src.image) {
      columns = image->channels * image->taps[0] * image->taps[1];
      params_.padList[0] = image->pad_left;
      params_.padList[1] = image->pad_right;
      params_.l1H = image->height;
      params_.l1W = image->width;
      params_.channelSize = image->channels;
      params_.strideH = image->stride[0];
      params_.strideW = image->stride[1];
      params_.filterH = image->taps[0];
      params_.filterW = image->taps[1];
      params_.dilationFilterH = image->dilation[0];
      params_.dilationFilterW = image->dilation[1];
    } else {
      params_.l1H = 1;
      params_.l1W = static_cast<uint16_t>(src.matrix.rows);
      params_.channelSize = static_cast<uint16_t>(columns);
    }
    params_.enTranspose = transposed_;  // L0B ignores it, and always transposes.
    (transposed_ ? params_.kStartPt : params_.mStartPt) = static_cast<uint16_t>(src.first);
    (transposed_ ? params_.kExtension : params_.mExtension) =
        static_cast<uint16_t>(transposed_ ? Min(size, columns - src.first) : size);
#if ASCOPS_REGBASE
    AscendC::LoadDataRepeatParamWithStride repeat;
    repeat.dstStride = static_cast<uint16_t>(size / kFractalRows);
    AscendC::SetLoadDataRepeatWithStride(repeat);
#endif
  }

  ASCOPS_INLINE __aicore__ void Take(uint32_t k) {
    (transposed_ ? params_.mExtension : params_.kExtension) =
        static_cast<uint16_t>(RoundUp(k, transposed_ ? kFractalRows : kStrip));
  }

  ASCOPS_INLINE __aicore__ void Next(const AscendC::LocalTensor<T>& dst, uint32_t term) {
    (transposed_ ? params_.mStartPt : params_.kStartPt) = static_cast<uint16_t>(term);
#if ASCOPS_REGBASE
    AscendC::LoadDataWithStride(dst, src_, params_);
#else
    AscendC::LoadData(dst, src_, params_);
#endif
  }

 private:
  static constexpr uint32_t kStrip = L1Matrix<T>::kStrip;

  AscendC::LocalTensor<T> src_;
  bool transposed_;
  AscendC::LoadData3DParamsV2<T> params_;
};

#if ASCOPS_REGBASE
template <typename T>
class Load2D {
 public:
  ASCOPS_INLINE __aicore__ Load2D(const CubeOperand<T>& src, uint32_t size, uint32_t /*terms*/)
      : src_((src.transposed ? src.matrix.From(0, src.first) : src.matrix.From(src.first)).tensor),
        term_step_(src.transposed ? kStrip : src.matrix.rows) {
    params_.mStep = static_cast<uint16_t>(size / kFractalRows);
    params_.kStep = static_cast<uint16_t>(size / kStrip);
    params_.srcStride = static_cast<uint16_t>(src.matrix.rows / kFractalRows);
    params_.dstStride = static_cast<uint16_t>(size / kFractalRows);
    params_.ifTranspose = src.transposed;
  }

  ASCOPS_INLINE __aicore__ void Take(uint32_t k) {
    if (params_.ifTranspose) params_.mStep = static_cast<uint16_t>(CeilDiv(k, kFractalRows));
    if (!params_.ifTranspose) params_.kStep = static_cast<uint16_t>(CeilDiv(k, kStrip));
  }

  ASCOPS_INLINE __aicore__ void Next(const AscendC::LocalTensor<T>& dst, uint32_t term) const {
    AscendC::LoadData(dst, src_[term * term_step_], params_);
  }

 private:
  static constexpr uint32_t kStrip = L1Matrix<T>::kStrip;

  AscendC::LocalTensor<T> src_;
  uint32_t term_step_;
  AscendC::LoadData2DParamsV2 params_;
};
#else
// Only into L0B and not transposed, which goes strip by strip as L1 does.
template <typename T>
class Load2D {
 public:
  ASCOPS_INLINE __aicore__ Load2D(const CubeOperand<T>& src, uint32_t size, uint32_t /*terms*/)
      : src_(src.matrix.From(src.first)), size_(size) {
    params_.srcStride = 1;
  }

  ASCOPS_INLINE __aicore__ void Take(uint32_t k) {
    const uint32_t strips = CeilDiv(k, kStrip);
    const bool adjoin = src_.rows == size_;
    loads_ = adjoin ? 1 : strips;
    params_.repeatTimes = static_cast<uint8_t>(size_ / kFractalRows * (adjoin ? strips : 1));
  }

  ASCOPS_INLINE __aicore__ void Next(const AscendC::LocalTensor<T>& dst, uint32_t term) const {
    for (uint32_t i = 0; i < loads_; ++i)
      AscendC::LoadData(dst[i * size_ * kStrip], src_.From(0, term + i * kStrip).tensor, params_);
  }

 private:
  static constexpr uint32_t kStrip = L1Matrix<T>::kStrip;

  L1Matrix<T> src_;
  uint32_t size_;
  uint32_t loads_ = 0;
  AscendC::LoadData2DParams params_;
};
#endif

}  // namespace ascops
