// One accumulating matrix product on the cube unit: GM to L1 to L0, Mmad, and Fixpipe. The L0A
// layouts in which A2 and the 950 differ stay inside this class.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/tile/cube_shape.h"

namespace ascops {

// A matrix in L1, in NZ: strips 32 bytes wide, each `rows` long.
template <typename T>
struct L1Matrix {
  static constexpr uint32_t kStrip = kBlockBytes / sizeof(T);

  AscendC::LocalTensor<T> tensor;
  uint32_t rows;
  bool transposed = false;  // A product sums along its columns, or if this is set, along its rows.

  // `column` is a multiple of 16.
  __aicore__ inline L1Matrix From(uint32_t row, uint32_t column = 0) const {
    return {tensor[row * kStrip + column * rows], rows, transposed};
  }

  __aicore__ inline void Zero(uint32_t columns) const {
    const auto blocks = static_cast<uint16_t>(rows * CeilDiv(columns, kStrip));
    AscendC::InitConstValue(tensor.template ReinterpretCast<uint16_t>(),
                            AscendC::InitConstValueParams<uint16_t>{1, blocks, 0, 0});
    AscendC::PipeBarrier<PIPE_MTE2>();
  }

#if ASCOPS_REGBASE
  // Copies `count` rows from a matrix whose columns are contiguous, and `pitch` elements apart.
  __aicore__ inline void CopyTransposed(const AscendC::GlobalTensor<T>& src, uint32_t count,
                                        uint32_t columns, int64_t pitch) const {
    AscendC::DataCopy(
        tensor, src,
        AscendC::Dn2NzParams{1, static_cast<uint16_t>(count), columns, 0,
                             static_cast<uint64_t>(pitch), static_cast<uint16_t>(rows), 1, 0});
  }
#endif

  // Copies `count` rows that lie `pitch` elements apart in GM.
  __aicore__ inline void Copy(const AscendC::GlobalTensor<T>& src, uint32_t count, uint32_t columns,
                              int64_t pitch) const {
    const bool fits = pitch >= 1 && pitch <= UINT16_MAX;
    const uint32_t at_once = fits ? count : 1;
    for (uint32_t row = 0; row < count; row += at_once) {
      AscendC::DataCopy(
          tensor[row * kStrip], src[row * pitch],
          AscendC::Nd2NzParams{1, static_cast<uint16_t>(at_once), static_cast<uint16_t>(columns), 0,
                               static_cast<uint16_t>(fits ? pitch : 1), static_cast<uint16_t>(rows),
                               1, 0});
    }
  }
};

// Holds one buffer of L1 at a time, which is filled, made ready, and multiplied any number of
// times.
template <typename T, AscendC::TPosition kPosition>
class L1Buffer {
 public:
  __aicore__ inline L1Buffer(AscendC::TPipe& pipe, uint32_t buffers, uint32_t bytes) {
    pipe.InitBuffer(queue_, static_cast<uint8_t>(buffers), bytes);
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
  AscendC::TQue<kPosition, 1> queue_;
  AscendC::LocalTensor<T> held_;
  bool holds_ = false;
};

template <typename T>
class CubeProduct {
 public:
  __aicore__ inline CubeProduct(AscendC::TPipe& pipe, const CubeTile& tile)
      : zeros_(pipe, 1, tile.ZeroBytes()), zero_rows_(tile.ZeroBytes() / kBlockBytes) {
    const auto depth = static_cast<uint8_t>(tile.queue_depth);
    pipe.InitBuffer(a2_, depth, tile.ABytes(sizeof(T)));
    pipe.InitBuffer(b2_, depth, tile.BBytes(sizeof(T)));
    pipe.InitBuffer(c_, depth, tile.SumBytes());
  }

  __aicore__ inline void Begin(uint32_t m, uint32_t n) {
    m_ = Max(m, 2U);  // One row would be taken as a plain vector.
    n_ = n;
    empty_ = true;
    sums_ = c_.template AllocTensor<float>();
  }

  // Adds a[m][k] * b[n][k].
  __aicore__ inline void Add(const L1Matrix<T>& a, const L1Matrix<T>& b, uint32_t k) {
    AscendC::LocalTensor<T> left = a2_.template AllocTensor<T>();
    Load(left, a, m_, k, true);
    a2_.EnQue(left);
    AscendC::LocalTensor<T> right = b2_.template AllocTensor<T>();
    Load(right, b, n_, k, false);
    b2_.EnQue(right);
    left = a2_.template DeQue<T>();
    right = b2_.template DeQue<T>();
    AscendC::MmadParams params;
    params.m = static_cast<uint16_t>(m_);
    params.n = static_cast<uint16_t>(n_);
    params.k = static_cast<uint16_t>(k);
    params.cmatrixInitVal = empty_;
    params.kDirectionAlign = a.transposed && !ASCOPS_REGBASE;
    AscendC::Mmad(sums_, left, right, params);
    if (m_ / kFractalRows * (n_ / kFractalRows) < 10) AscendC::PipeBarrier<PIPE_M>();
    a2_.FreeTensor(left);
    b2_.FreeTensor(right);
    empty_ = false;
  }

  // After the last Add. L0C cannot be filled, so a sum of nothing is one product of zeros.
  __aicore__ inline void Finish() {
    if (empty_ && !zeros_.holds()) {
      L1Matrix<T>{zeros_.Replace(), zero_rows_}.Zero(1);
      zeros_.Ready();
    }
    if (empty_) Add({zeros_.held(), zero_rows_}, {zeros_.held(), zero_rows_}, 1);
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
  __aicore__ inline void Release() { zeros_.Release(); }

 private:
  static constexpr uint32_t kStrip = L1Matrix<T>::kStrip;

  // `size` is m or n.
  __aicore__ inline static void Load(const AscendC::LocalTensor<T>& dst, const L1Matrix<T>& src,
                                     uint32_t size, uint32_t k, [[maybe_unused]] bool is_a) {
    const bool transposed = src.transposed;
    const auto bands = static_cast<uint16_t>(CeilDiv(size, kFractalRows));
    const auto strips = static_cast<uint16_t>(CeilDiv(k, kStrip));
    const auto strip_step = static_cast<uint16_t>(src.rows / kFractalRows);
#if ASCOPS_REGBASE
    AscendC::LoadData2DParamsV2 params;
    params.mStep = transposed ? static_cast<uint16_t>(CeilDiv(k, kFractalRows)) : bands;
    params.kStep = transposed ? static_cast<uint16_t>(bands * kFractalRows / kStrip) : strips;
    params.srcStride = strip_step;
    params.dstStride = bands;
    params.ifTranspose = transposed;
    AscendC::LoadData(dst, src.tensor, params);
#else
    if (transposed) {
      AscendC::LoadData3DParamsV2<T> params;
      params.l1H = 1;
      params.l1W = static_cast<uint16_t>(src.rows);
      params.channelSize = params.kExtension = static_cast<uint16_t>(bands * kFractalRows);
      params.mExtension = static_cast<uint16_t>(RoundUp(k, kFractalRows));
      params.enTranspose = is_a;  // A load into L0B transposes by itself.
      AscendC::LoadData(dst, src.tensor, params);
      return;
    }
    // L0B goes strip by strip, as L1 does, but L0A goes band by band.
    constexpr uint32_t kFractal = kFractalRows * kStrip;
    const bool whole = !is_a && strip_step == bands && bands * strips <= UINT8_MAX;
    AscendC::LoadData2DParams params;
    params.repeatTimes = static_cast<uint8_t>(whole ? bands * strips : bands);
    params.srcStride = 1;
    params.dstGap = static_cast<uint16_t>(is_a ? strips - 1 : 0);
    for (uint32_t i = 0; i < (whole ? 1 : strips); ++i) {
      AscendC::LoadData(dst[i * (is_a ? 1 : bands) * kFractal],
                        src.tensor[i * strip_step * kFractal], params);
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

  L1Buffer<T, AscendC::TPosition::A1> zeros_;
  uint32_t zero_rows_;
  AscendC::TQue<AscendC::TPosition::A2, 1> a2_;
  AscendC::TQue<AscendC::TPosition::B2, 1> b2_;
  AscendC::TQue<AscendC::TPosition::CO1, 1> c_;
  AscendC::LocalTensor<float> sums_;
  uint32_t m_ = 0;
  uint32_t n_ = 0;
  bool empty_ = true;
};

}  // namespace ascops
