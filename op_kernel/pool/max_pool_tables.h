// The arithmetic that makes tables of offsets for Gather. The scalar unit would take longer over
// them than the kernel does over its data, and the vector unit cannot divide integers, so the
// numbers are whole floats. They are exact below kExactInTables.
#pragma once

#include "op_kernel/pool/max_pool_queues.h"

namespace ascops::maxpool {

struct Numbers {
  Floats values;
  int32_t count;

  ASCOPS_INLINE __aicore__ static float Real(int64_t value) { return static_cast<float>(value); }
  ASCOPS_INLINE __aicore__ const Numbers& Done() const {
    AscendC::PipeBarrier<PIPE_V>();
    return *this;
  }

  // 0, step, 2 * step and so on. `counting` holds 0 to 63.
  __aicore__ inline const Numbers& CountUp(const Floats& counting, int32_t step) const {
    constexpr auto kFirst = static_cast<int32_t>(kRepeatFloats);
    AscendC::Muls(values, counting, Real(step), Min(count, kFirst));
    for (int32_t done = kFirst; done < count; done *= 2)
      AscendC::Adds(Done().values[done], values, Real(done * step), Min(done, count - done));
    return Done();
  }
  __aicore__ inline const Numbers& Times(const Numbers& from, int64_t factor) const {
    AscendC::Muls(values, from.values, Real(factor), count);
    return Done();
  }
  __aicore__ inline const Numbers& Plus(const Numbers& from, int64_t term) const {
    AscendC::Adds(values, from.values, Real(term), count);
    return Done();
  }
  // Rounds down. The half keeps a whole quotient from coming out just below itself.
  template <typename T = float>
  __aicore__ inline const Numbers& Quotient(const Numbers& from, int64_t term,
                                            int64_t divisor) const {
    if (divisor == 1 && kIsSame<T, float>) return Plus(from, term);
    AscendC::Adds(values, from.values, Real(term) + 0.5F, count);
    AscendC::Muls(Done().values, values, 1.0F / Real(divisor), count);
    AscendC::Cast(Done().values.ReinterpretCast<T>(), values, AscendC::RoundMode::CAST_FLOOR,
                  count);
    return Done();
  }
  __aicore__ inline const Numbers& Add(const Numbers& from, int64_t factor) const {
    AscendC::Axpy(values, from.values, Real(factor), count);
    return Done();
  }
  __aicore__ inline const Numbers& AtLeast(int64_t least) const {
    AscendC::Maxs(values, values, Real(least), count);
    return Done();
  }
  __aicore__ inline const Numbers& AtMost(int64_t most) const {
    AscendC::Mins(values, values, Real(most), count);
    return Done();
  }
  __aicore__ inline const Numbers& AtMost(const Numbers& most) const {
    AscendC::Min(values, values, most.values, count);
    return Done();
  }
  __aicore__ inline void MakeIntegers() const {
    AscendC::Cast(AsIntegers(values), values, AscendC::RoundMode::CAST_FLOOR, count);
    Done();
  }

  // Takes the position along the outermost axis out of the offsets in `rest`. Padding counts as the
  // last position.
  __aicore__ inline const Numbers& TakePosition(const Numbers& rest, uint32_t pitch,
                                                uint32_t size) const {
    rest.Add(Quotient(rest, 0, pitch).AtMost(size - 1), -int64_t{pitch});
    return *this;
  }
};

// Holds 0 to 63.
class Counting : public Words {
 public:
  __aicore__ inline explicit Counting(AscendC::TPipe& pipe) : Words(pipe, kRepeatFloats) {}
  __aicore__ inline void Fill() {
    AscendC::CreateVecIndex(static_cast<Floats&>(*this), 0.0F, kRepeatFloats);
    AscendC::PipeBarrier<PIPE_V>();
  }
};

#if !ASCOPS_REGBASE
ASCOPS_INLINE __aicore__ uint8_t RepeatsFor(uint32_t floats) {
  return static_cast<uint8_t>(CeilDiv(floats, kRepeatFloats));
}

// `table` has a byte offset for each `unit` words: one word, or a block.
ASCOPS_INLINE __aicore__ void GatherWords(const Floats& dst, const Floats& src, const Floats& table,
                                          uint32_t unit, uint32_t count) {
  const auto offsets = table.ReinterpretCast<uint32_t>();
  if (unit == 1) return AscendC::Gather(dst, src, offsets, 0, count);
  AscendC::Gatherb(dst.ReinterpretCast<uint32_t>(), src.ReinterpretCast<uint32_t>(), offsets,
                   RepeatsFor(count), AscendC::GatherRepeatParams{1, kBlockFloats});
}

// The usual Select first sets the compare register, with two more instructions. These kernels set
// it once, to a scalar or to the address of the bits, and use the Select that has no mask.
__aicore__ inline void SetCompareRegister(const Floats& scratch, uint32_t word) {
  AscendC::Duplicate(scratch.ReinterpretCast<uint32_t>(), word, static_cast<int32_t>(kBlockFloats));
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::SetCmpMask(scratch.ReinterpretCast<int64_t>());
  AscendC::PipeBarrier<PIPE_V>();
}
ASCOPS_INLINE __aicore__ AscendC::BinaryRepeatParams DenseRepeats() {
  return {1, 1, 1, kBlockFloats, kBlockFloats, kBlockFloats};
}
#endif

}  // namespace ascops::maxpool
