// One accumulating matrix product on the cube unit: L1 to L0, Mmad, and Fixpipe. The L0A layouts in
// which A2 and the 950 differ stay inside this class.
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

// While it lives, the cube rounds float32 operands to HF32 if asked to.
class Hf32Scope {
 public:
  __aicore__ inline explicit Hf32Scope(bool enabled) : enabled_(enabled) {
    if (!enabled) return;
    AscendC::SetHF32Mode(AscendC::HF32Mode::ENABLE);
    AscendC::SetHF32TransMode(AscendC::HF32TransMode::NEAREST_EVEN);
  }
  __aicore__ inline ~Hf32Scope() {
    if (enabled_) AscendC::SetHF32Mode(AscendC::HF32Mode::DISABLE);
  }

 private:
  bool enabled_;
};

template <typename T>
class CubeProduct {
 public:
  __aicore__ inline CubeProduct(AscendC::TPipe& pipe, const CubeTile& tile)
      : constants_(pipe, tile.ConstantBytes()), constant_rows_(Max(tile.m, tile.n)), k_(tile.k) {
    pipe.InitBuffer(a2_, tile.operand_buffers, tile.ABytes(sizeof(T)));
    pipe.InitBuffer(b2_, tile.operand_buffers, tile.BBytes(sizeof(T)));
    pipe.InitBuffer(c_, tile.sum_buffers, tile.SumBytes());
  }

  __aicore__ inline void Begin(uint32_t m, uint32_t n) {
    m_ = Max(m, 2U);  // One row would be taken as a plain vector.
    n_ = n;
    empty_ = true;
    sums_ = c_.template AllocTensor<float>();
  }

  // Adds a[m][k] * b[n][k], for k up to `terms`.
  __aicore__ inline void Add(const CubeOperand<T>& a, const CubeOperand<T>& b, uint32_t terms) {
    const uint32_t m = RoundUp(m_, kFractalRows);
    const uint32_t n = RoundUp(n_, kFractalRows);
    const bool small = m_ / kFractalRows * (n_ / kFractalRows) < 10;
    AscendC::MmadParams params;
    params.m = static_cast<uint16_t>(m_);
    params.n = static_cast<uint16_t>(n_);
    params.kDirectionAlign = a.transposed && !ASCOPS_REGBASE;
    for (uint32_t done = 0; done < terms; done += k_) {
      const uint32_t k = Min(terms - done, k_);
      AscendC::LocalTensor<T> left = a2_.template AllocTensor<T>();
      a.image != nullptr || !ASCOPS_REGBASE ? Load3D(left, a, m, done, k)
                                            : Load2D(left, a, m, done, k);
      a2_.EnQue(left);
      AscendC::LocalTensor<T> right = b2_.template AllocTensor<T>();
      b.transposed && !ASCOPS_REGBASE ? Load3D(right, b, n, done, k) : Load2D(right, b, n, done, k);
      b2_.EnQue(right);
      left = a2_.template DeQue<T>();
      right = b2_.template DeQue<T>();
      params.k = static_cast<uint16_t>(k);
      params.cmatrixInitVal = empty_;
      AscendC::Mmad(sums_, left, right, params);
      if (small) AscendC::PipeBarrier<PIPE_M>();
      a2_.FreeTensor(left);
      b2_.FreeTensor(right);
      empty_ = false;
    }
  }

  // A column of ones, which adds the first term of the other operand to every sum.
  __aicore__ inline CubeOperand<T> Ones() { return {Constants().From(0, kStrip), false}; }

  // After the last Add. L0C cannot be filled, so a sum of nothing is one product of zeros.
  __aicore__ inline void Finish() {
    if (empty_) {
      const CubeOperand<T> zeros = {Constants(), false};
      Add(zeros, zeros, 1);
    }
    c_.EnQue(sums_);
    sums_ = c_.template DeQue<float>();
  }

  // Rounds a part of the sums to `dtype`, and stores its rows `pitch` elements apart. Its first
  // column is a multiple of 16.
  __aicore__ inline void Store(GM_ADDR dst, Dtype dtype, int64_t offset, int64_t pitch, Range rows,
                               Range columns) {
    if (dtype == Dtype::kFloat32)
      StoreAs<float>(dst, offset, pitch, rows, columns, QuantMode_t::NoQuant);
    if (dtype == Dtype::kFloat16)
      StoreAs<half>(dst, offset, pitch, rows, columns, QuantMode_t::F322F16);
    if (dtype == Dtype::kBfloat16)
      StoreAs<bfloat16_t>(dst, offset, pitch, rows, columns, QuantMode_t::F322BF16);
  }

  __aicore__ inline void End() { c_.FreeTensor(sums_); }

  // After the last product.
  __aicore__ inline void Release() { constants_.Release(); }

 private:
  static constexpr uint32_t kStrip = L1Matrix<T>::kStrip;

  __aicore__ inline L1Matrix<T> Constants() {
    if (!constants_.holds()) {
      constexpr uint32_t kOneBits =
          sizeof(T) == sizeof(float) ? 0x3f800000 : (kIsSame<T, half> ? 0x3c003c00 : 0x3f803f80);
      const L1Matrix<T> constants = {constants_.Replace(), constant_rows_};
      constants.Fill(constant_rows_, kStrip);
      constants.From(0, kStrip).Fill(constant_rows_, kStrip, kOneBits);
      constants_.Ready();
    }
    return {constants_.held(), constant_rows_};
  }

  // Both loads take `k` terms from `term` on. `size` is m or n, in whole fractals.
  __aicore__ inline static void Load3D(const AscendC::LocalTensor<T>& dst,
                                       const CubeOperand<T>& src, uint32_t size, uint32_t term,
                                       uint32_t k) {
    const bool transposed = src.transposed;
    const uint32_t column = transposed ? src.first : term;
    uint32_t columns = transposed ? size : RoundUp(k, kStrip);
    AscendC::LoadData3DParamsV2<T> params;
    params.mStartPt = static_cast<uint16_t>(transposed ? term : src.first);
    params.mExtension = static_cast<uint16_t>(transposed ? RoundUp(k, kFractalRows) : size);
    params.enTranspose = transposed;  // L0B ignores it, and always transposes.
    if (const Im2col* image = src.image) {
      columns = Min<uint32_t>(columns, image->channels * image->taps[0] * image->taps[1] - column);
      params.padList[0] = image->pad_left;
      params.padList[1] = image->pad_right;
      params.l1H = image->height;
      params.l1W = image->width;
      params.channelSize = image->channels;
      params.kStartPt = static_cast<uint16_t>(column);
      params.strideH = image->stride[0];
      params.strideW = image->stride[1];
      params.filterH = image->taps[0];
      params.filterW = image->taps[1];
      params.dilationFilterH = image->dilation[0];
      params.dilationFilterW = image->dilation[1];
    } else {
      params.l1H = 1;
      params.l1W = static_cast<uint16_t>(src.matrix.rows);
      params.channelSize = static_cast<uint16_t>(columns);
    }
    params.kExtension = static_cast<uint16_t>(columns);
    const AscendC::LocalTensor<T> from = src.matrix.From(0, src.image ? 0 : column).tensor;
#if ASCOPS_REGBASE
    AscendC::LoadDataRepeatParamWithStride repeat;
    repeat.dstStride = static_cast<uint16_t>(size / kFractalRows);
    AscendC::SetLoadDataRepeatWithStride(repeat);
    AscendC::LoadDataWithStride(dst, from, params);
#else
    AscendC::LoadData(dst, from, params);
#endif
  }

  __aicore__ inline static void Load2D(const AscendC::LocalTensor<T>& dst,
                                       const CubeOperand<T>& src, uint32_t size, uint32_t term,
                                       uint32_t k) {
    const auto bands = static_cast<uint16_t>(size / kFractalRows);
    const auto strips = static_cast<uint16_t>(CeilDiv(k, kStrip));
    const auto strip_step = static_cast<uint16_t>(src.matrix.rows / kFractalRows);
#if ASCOPS_REGBASE
    const bool transposed = src.transposed;
    AscendC::LoadData2DParamsV2 params;
    params.mStep = transposed ? static_cast<uint16_t>(CeilDiv(k, kFractalRows)) : bands;
    params.kStep = transposed ? static_cast<uint16_t>(size / kStrip) : strips;
    params.srcStride = strip_step;
    params.dstStride = bands;
    params.ifTranspose = transposed;
    AscendC::LoadData(
        dst, src.matrix.From(transposed ? term : src.first, transposed ? src.first : term).tensor,
        params);
#else
    // Only into L0B, which goes strip by strip as L1 does.
    const uint32_t at_once = strip_step == bands ? strips : 1;
    AscendC::LoadData2DParams params;
    params.repeatTimes = static_cast<uint8_t>(bands * at_once);
    params.srcStride = 1;
    for (uint32_t i = 0; i < strips; i += at_once) {
      AscendC::LoadData(dst[i * size * kStrip],
                        src.matrix.From(src.first, term + i * kStrip).tensor, params);
    }
#endif
  }

  template <typename Out>
  __aicore__ inline void StoreAs(GM_ADDR dst, int64_t offset, int64_t pitch, Range rows,
                                 Range columns, QuantMode_t rounding) {
    AscendC::GlobalTensor<Out> out;
    out.SetGlobalBuffer((__gm__ Out*)dst);
    const int64_t at_once = pitch >= 1 && pitch <= UINT32_MAX ? rows.size() : 1;
    const uint32_t height = RoundUp(m_, kFractalRows);
    AscendC::FixpipeParamsV220 params;
    params.nSize = static_cast<uint16_t>(columns.size());
    params.mSize = static_cast<uint16_t>(at_once);
    params.srcStride = static_cast<uint16_t>(height);
    params.dstStride = static_cast<uint32_t>(at_once > 1 ? pitch : columns.size());
    params.quantPre = rounding;
    for (int64_t row = rows.begin; row < rows.end; row += at_once, offset += pitch) {
      AscendC::Fixpipe(out[offset],
                       sums_[static_cast<uint32_t>(row * kFractalRows + columns.begin * height)],
                       params);
    }
  }

  L1Buffer<T> constants_;
  uint32_t constant_rows_;
  uint32_t k_;
  AscendC::TQue<AscendC::TPosition::A2, 1> a2_;
  AscendC::TQue<AscendC::TPosition::B2, 1> b2_;
  AscendC::TQue<AscendC::TPosition::CO1, 1> c_;
  AscendC::LocalTensor<float> sums_;
  uint32_t m_ = 0;
  uint32_t n_ = 0;
  bool empty_ = true;
};

}  // namespace ascops
