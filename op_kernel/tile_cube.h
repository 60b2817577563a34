// One accumulating matrix product on the cube unit: GM to L1 to L0, Mmad, and Fixpipe. The L0A
// layouts in which A2 and the 950 differ stay inside this class.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/conv_grad.h"

namespace ascops {

// A matrix in L1, in NZ: strips 32 bytes wide, each `rows` long.
template <typename T>
struct Staged {
  static constexpr uint32_t kStrip = kBlockBytes / sizeof(T);

  AscendC::LocalTensor<T> tensor;
  uint32_t rows;

  __aicore__ inline Staged From(uint32_t row) const { return {tensor[row * kStrip], rows}; }

  __aicore__ inline void Zero(uint32_t columns) const {
    const auto blocks = static_cast<uint16_t>(rows * CeilDiv(columns, kStrip));
    AscendC::InitConstValue(tensor.template ReinterpretCast<uint16_t>(),
                            AscendC::InitConstValueParams<uint16_t>{1, blocks, 0, 0});
    AscendC::PipeBarrier<PIPE_MTE2>();
  }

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

template <typename T>
class CubeProduct {
 public:
  __aicore__ inline CubeProduct(AscendC::TPipe& pipe, const CubeTile& tile) {
    const auto depth = static_cast<uint8_t>(tile.queue_depth);
    pipe.InitBuffer(a1_, depth, tile.StagedABytes(sizeof(T)));
    pipe.InitBuffer(b1_, depth, tile.BBytes(sizeof(T)));
    pipe.InitBuffer(a2_, depth, tile.ABytes(sizeof(T)));
    pipe.InitBuffer(b2_, depth, tile.BBytes(sizeof(T)));
    pipe.InitBuffer(c_, depth, tile.SumBytes());
  }

  // A staged matrix is allocated, filled, made ready, multiplied any number of times, and freed.
  __aicore__ inline Staged<T> NewA(uint32_t rows) { return {a1_.template AllocTensor<T>(), rows}; }
  __aicore__ inline Staged<T> NewB(uint32_t rows) { return {b1_.template AllocTensor<T>(), rows}; }
  __aicore__ inline void ReadyA(Staged<T>& a) { Ready(a1_, a); }
  __aicore__ inline void ReadyB(Staged<T>& b) { Ready(b1_, b); }
  __aicore__ inline void FreeA(Staged<T>& a) { a1_.FreeTensor(a.tensor); }
  __aicore__ inline void FreeB(Staged<T>& b) { b1_.FreeTensor(b.tensor); }

  __aicore__ inline void Begin(uint32_t m, uint32_t n) {
    m_ = Max(m, 2U);  // One row would be taken as a plain vector.
    n_ = n;
    empty_ = true;
    sums_ = c_.template AllocTensor<float>();
  }

  // Adds a[m][k] * b[n][k], or with `turned`, a[k][m] * b[k][n].
  __aicore__ inline void Add(const Staged<T>& a, const Staged<T>& b, uint32_t k, bool turned) {
    AscendC::LocalTensor<T> left = a2_.template AllocTensor<T>();
    Load(left, a, m_, k, turned, true);
    a2_.EnQue(left);
    AscendC::LocalTensor<T> right = b2_.template AllocTensor<T>();
    Load(right, b, n_, k, turned, false);
    b2_.EnQue(right);
    left = a2_.template DeQue<T>();
    right = b2_.template DeQue<T>();
    AscendC::MmadParams params;
    params.m = static_cast<uint16_t>(m_);
    params.n = static_cast<uint16_t>(n_);
    params.k = static_cast<uint16_t>(k);
    params.cmatrixInitVal = empty_;
    params.kDirectionAlign = turned && !ASCOPS_REGBASE;
    AscendC::Mmad(sums_, left, right, params);
    if (m_ / kFractalRows * (n_ / kFractalRows) < 10) AscendC::PipeBarrier<PIPE_M>();
    a2_.FreeTensor(left);
    b2_.FreeTensor(right);
    empty_ = false;
  }

  // After the last Add. L0C cannot be filled, so a sum of nothing is one product of zeros.
  __aicore__ inline void Finish() {
    if (empty_) {
      Staged<T> a = NewA(RoundUp(m_, kFractalRows));
      Staged<T> b = NewB(RoundUp(n_, kFractalRows));
      a.Zero(1);
      b.Zero(1);
      ReadyA(a);
      ReadyB(b);
      Add(a, b, 1, false);
      FreeA(a);
      FreeB(b);
    }
    c_.EnQue(sums_);
    sums_ = c_.template DeQue<float>();
  }

  // Rounds some rows of the sums to `dtype`, and stores them `pitch` elements apart.
  __aicore__ inline void Store(GM_ADDR dst, Dtype dtype, int64_t offset, int64_t pitch,
                               uint32_t row, uint32_t rows) {
    if (dtype == Dtype::kFloat32)
      StoreAs<float>(dst, offset, pitch, row, rows, QuantMode_t::NoQuant);
    if (dtype == Dtype::kFloat16)
      StoreAs<half>(dst, offset, pitch, row, rows, QuantMode_t::F322F16);
    if (dtype == Dtype::kBfloat16)
      StoreAs<bfloat16_t>(dst, offset, pitch, row, rows, QuantMode_t::F322BF16);
  }

  __aicore__ inline void End() { c_.FreeTensor(sums_); }

 private:
  static constexpr uint32_t kStrip = Staged<T>::kStrip;

  template <typename Queue>
  __aicore__ inline static void Ready(Queue& queue, Staged<T>& staged) {
    queue.EnQue(staged.tensor);
    staged.tensor = queue.template DeQue<T>();
  }

  // `size` is m or n.
  __aicore__ inline static void Load(const AscendC::LocalTensor<T>& dst, const Staged<T>& src,
                                     uint32_t size, uint32_t k, bool turned,
                                     [[maybe_unused]] bool is_a) {
    const auto bands = static_cast<uint16_t>(CeilDiv(size, kFractalRows));
    const auto strips = static_cast<uint16_t>(CeilDiv(k, kStrip));
    const auto strip_step = static_cast<uint16_t>(src.rows / kFractalRows);
#if ASCOPS_REGBASE
    AscendC::LoadData2DParamsV2 params;
    params.mStep = turned ? static_cast<uint16_t>(CeilDiv(k, kFractalRows)) : bands;
    params.kStep = turned ? static_cast<uint16_t>(bands * kFractalRows / kStrip) : strips;
    params.srcStride = strip_step;
    params.dstStride = bands;
    params.ifTranspose = turned;
    AscendC::LoadData(dst, src.tensor, params);
#else
    if (turned) {
      AscendC::LoadData3DParamsV2<T> params;
      params.l1H = 1;
      params.l1W = static_cast<uint16_t>(src.rows);
      params.channelSize = params.kExtension = static_cast<uint16_t>(bands * kFractalRows);
      params.mExtension = static_cast<uint16_t>(RoundUp(k, kFractalRows));
      params.enTranspose = is_a;  // A load into L0B transposes by itself.
      AscendC::LoadData(dst, src.tensor, params);
      return;
    }
    // L0A goes band by band, and L0B strip by strip.
    constexpr uint32_t kFractal = kFractalRows * kStrip;
    AscendC::LoadData2DParams params;
    params.repeatTimes = static_cast<uint8_t>(is_a ? strips : bands);
    params.srcStride = is_a ? strip_step : 1;
    for (uint32_t i = 0; i < (is_a ? bands : strips); ++i) {
      AscendC::LoadData(dst[i * (is_a ? strips : bands) * kFractal],
                        src.tensor[i * (is_a ? 1 : strip_step) * kFractal], params);
    }
#endif
  }

  template <typename Out>
  __aicore__ inline void StoreAs(GM_ADDR dst, int64_t offset, int64_t pitch, uint32_t row,
                                 uint32_t rows, QuantMode_t rounding) {
    AscendC::GlobalTensor<Out> out;
    out.SetGlobalBuffer((__gm__ Out*)dst);
    const bool fits = pitch >= 1 && pitch <= UINT32_MAX;
    const uint32_t at_once = fits ? rows : 1;
    AscendC::FixpipeParamsV220 params;
    params.nSize = static_cast<uint16_t>(n_);
    params.mSize = static_cast<uint16_t>(at_once);
    params.srcStride = static_cast<uint16_t>(RoundUp(m_, kFractalRows));
    params.dstStride = static_cast<uint32_t>(at_once > 1 ? pitch : n_);
    params.quantPre = rounding;
    for (uint32_t done = 0; done < rows; done += at_once) {
      AscendC::Fixpipe(out[offset + done * pitch], sums_[(row + done) * kFractalRows], params);
    }
  }

  AscendC::TQue<AscendC::TPosition::A1, 1> a1_;
  AscendC::TQue<AscendC::TPosition::B1, 1> b1_;
  AscendC::TQue<AscendC::TPosition::A2, 1> a2_;
  AscendC::TQue<AscendC::TPosition::B2, 1> b2_;
  AscendC::TQue<AscendC::TPosition::CO1, 1> c_;
  AscendC::LocalTensor<float> sums_;
  uint32_t m_ = 0;
  uint32_t n_ = 0;
  bool empty_ = true;
};

// Takes the next digit of a tile's number.
__aicore__ inline int64_t TakeDigit(int64_t& number, int64_t base) {
  const int64_t digit = number % base;
  number /= base;
  return digit;
}

}  // namespace ascops
