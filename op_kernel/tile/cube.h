// One accumulating matrix product on the cube unit: L1 to L0, Mmad, and Fixpipe.
#pragma once

#include "op_kernel/tile/cube_load.h"

namespace ascops {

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

// Some of a product's sums, as `matrices` that follow one another in L0C. In GM their rows are
// `pitch` elements apart, and the matrices `step`.
struct StoredSums {
  uint32_t first_row;
  uint32_t rows;
  uint32_t columns;
  int64_t offset;
  int64_t pitch;
  uint32_t matrices = 1;
  uint32_t matrix_rows = 0;  // From one to the next, in L0C.
  int64_t step = 0;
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
#if ASCOPS_REGBASE
    a.image != nullptr ? AddSteps<Load3D<T>, Load2D<T>>(a, b, terms)
                       : AddSteps<Load2D<T>, Load2D<T>>(a, b, terms);
#else
    b.transposed ? AddSteps<Load3D<T>, Load3D<T>>(a, b, terms)
                 : AddSteps<Load3D<T>, Load2D<T>>(a, b, terms);
#endif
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

  __aicore__ inline void Store(GM_ADDR dst, Dtype dtype, const StoredSums& part) {
    if (dtype == Dtype::kFloat32) StoreAs<float>(dst, part, QuantMode_t::NoQuant);
    if (dtype == Dtype::kFloat16) StoreAs<half>(dst, part, QuantMode_t::F322F16);
    if (dtype == Dtype::kBfloat16) StoreAs<bfloat16_t>(dst, part, QuantMode_t::F322BF16);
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

  template <typename LeftLoad, typename RightLoad>
  __aicore__ inline void AddSteps(const CubeOperand<T>& a, const CubeOperand<T>& b,
                                  uint32_t terms) {
    LeftLoad left_load(a, RoundUp(m_, kFractalRows), terms);
    RightLoad right_load(b, RoundUp(n_, kFractalRows), terms);
    const bool small = m_ / kFractalRows * (n_ / kFractalRows) < 10;
    AscendC::MmadParams params;
    params.m = static_cast<uint16_t>(m_);
    params.n = static_cast<uint16_t>(n_);
    params.kDirectionAlign = a.transposed && !ASCOPS_REGBASE;
    params.cmatrixInitVal = empty_;
    empty_ = false;
    for (uint32_t done = 0, k = 0; done < terms; done += k) {
      if (done == 0 || terms - done < k) {
        k = Min(terms - done, k_);
        left_load.Take(k);
        right_load.Take(k);
        params.k = static_cast<uint16_t>(k);
      }
      AscendC::LocalTensor<T> left = a2_.template AllocTensor<T>();
      left_load.Next(left, done);
      a2_.EnQue(left);
      AscendC::LocalTensor<T> right = b2_.template AllocTensor<T>();
      right_load.Next(right, done);
      b2_.EnQue(right);
      left = a2_.template DeQue<T>();
      right = b2_.template DeQue<T>();
      AscendC::Mmad(sums_, left, right, params);
      if (small) AscendC::PipeBarrier<PIPE_M>();
      a2_.FreeTensor(left);
      b2_.FreeTensor(right);
      params.cmatrixInitVal = false;
    }
  }

  template <typename Out>
  __aicore__ inline void StoreAs(GM_ADDR dst, const StoredSums& part, QuantMode_t rounding) {
    AscendC::GlobalTensor<Out> out;
    out.SetGlobalBuffer((__gm__ Out*)dst);
    const bool fits = part.pitch >= 1 && part.pitch <= UINT32_MAX;
    AscendC::FixpipeParamsV220 params;
    params.nSize = static_cast<uint16_t>(part.columns);
    params.mSize = static_cast<uint16_t>(fits ? part.rows : 1);
    params.srcStride = static_cast<uint16_t>(RoundUp(m_, kFractalRows));
    params.dstStride = static_cast<uint32_t>(fits ? part.pitch : part.columns);
    params.quantPre = rounding;
    for (uint32_t row = 0; row < (fits ? 1 : part.rows); ++row) {
      int64_t to = part.offset + row * part.pitch;
      uint32_t from = (part.first_row + row) * kFractalRows;
      for (uint32_t left = part.matrices; left > 0; --left) {
        AscendC::Fixpipe(out[to], sums_[from], params);
        to += part.step;
        from += part.matrix_rows * kFractalRows;
      }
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
