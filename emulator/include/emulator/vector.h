// The memory-based vector instructions. But for Duplicate, only A2 kernels use them, so only strict
// mode has them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "emulator/core.h"
#include "emulator/costs.h"
#include "emulator/pending.h"
#include "emulator/simd.h"
#include "emulator/tensor.h"

namespace AscendC {

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, UNKNOWN };

enum class CMPMODE : uint8_t { EQ };
enum class SELMODE : uint8_t { VSEL_TENSOR_SCALAR_MODE };

struct UnaryRepeatParams {
  emulator::Field<uint16_t> dstBlkStride, srcBlkStride;
  emulator::Field<uint8_t> dstRepStride, srcRepStride;
};

struct BinaryRepeatParams {
  emulator::Field<uint8_t> dstBlkStride, src0BlkStride, src1BlkStride;
  emulator::Field<uint8_t> dstRepStride, src0RepStride, src1RepStride;
};

}  // namespace AscendC

#if ASCOPS_STRICT
namespace emulator {

constexpr uint32_t kRepeatBytes = 256;
constexpr uint32_t kRepeatLanes = kRepeatBytes / sizeof(float);
static_assert(kRepeatBytes == simd::kBytes);

// The lanes of one repeat of one operand, each in 32 bits.
struct Lanes {
  simd::U32 bits{};
  simd::U32 taints{};
  simd::F32 floats() const { return reinterpret_cast<simd::F32>(bits); }
};

struct Operand {
  uint8_t* address;
  uint32_t element_bytes;
  int64_t block_stride;
  int64_t repeat_stride;

  template <typename T>
  static Operand Strided(const AscendC::LocalTensor<T>& tensor, int64_t block, int64_t repeat) {
    return {reinterpret_cast<uint8_t*>(tensor.GetPhyAddr()), sizeof(T), block, repeat};
  }
  template <typename T>
  static Operand Dense(const AscendC::LocalTensor<T>& tensor) {
    return Strided(tensor, 1, kRepeatLanes * sizeof(T) / kBlockBytes);
  }

  // Calls visit(address, position within the repeat, bytes) for each stretch that `lanes` cover.
  template <typename Visit>
  void ForEachStretch(int64_t repeat, uint32_t lanes, Visit visit) const {
    uint8_t* start = address + repeat * repeat_stride * kBlockBytes;
    const uint32_t bytes = lanes * element_bytes;
    const uint32_t stretch = block_stride == 1 ? bytes : kBlockBytes;
    for (uint32_t done = 0; done < bytes; done += stretch) {
      visit(start + done * block_stride, done, std::min(stretch, bytes - done));
    }
  }

  Lanes Read(Core& core, int64_t repeat, uint32_t count, bool may_see_own_writes) const;
  void Write(Core& core, int64_t repeat, uint32_t count, Lanes lanes) const;
};

// One vector instruction over 32-bit lanes; other widths occur only in Cast and Duplicate.
struct VectorInstruction {
  Operand dst;
  std::array<Operand, 2> sources;
  uint32_t source_count;
  simd::U32 (*compute)(const Lanes& first, const Lanes& second, float scalar);
  float scalar = 0;
  double cycles_per_repeat = cost::kRepeatCycles;
  bool may_accumulate = false;  // dst may be the second source with a repeat stride of 0.

  bool adds_to_dst = false;

  void RunCount(int64_t count, Site site) const;
  void RunRepeats(uint64_t mask, int64_t repeats, Site site) const;

 private:
  void Run(uint32_t mask, int64_t repeats, uint32_t last_mask, Site site) const;
};

template <typename... Types>
void RequireFloat(const char* instruction, Site site) {
  if (!(std::is_same_v<Types, float> && ...)) {
    Refuse(site, "dtype", instruction,
           " is taken for float only: sums are kept in float32, and "
           "A2 has no bfloat16 arithmetic");
  }
}

inline void Check(const AscendC::UnaryRepeatParams& params, Site site) {
  params.dstBlkStride.Check(site, "dstBlkStride", 1);
  params.srcBlkStride.Check(site, "srcBlkStride");
  params.dstRepStride.Check(site, "dstRepStride");
  params.srcRepStride.Check(site, "srcRepStride");
}

inline void Check(const AscendC::BinaryRepeatParams& params, Site site) {
  params.dstBlkStride.Check(site, "dstBlkStride", 1);
  params.src0BlkStride.Check(site, "src0BlkStride");
  params.src1BlkStride.Check(site, "src1BlkStride");
  params.dstRepStride.Check(site, "dstRepStride");
  params.src0RepStride.Check(site, "src0RepStride");
  params.src1RepStride.Check(site, "src1RepStride");
}

template <typename T>
VectorInstruction Strided(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src0,
                          const AscendC::LocalTensor<T>& src1,
                          const AscendC::BinaryRepeatParams& params,
                          decltype(VectorInstruction::compute) compute, Site site) {
  Check(params, site);
  return {Operand::Strided(dst, params.dstBlkStride, params.dstRepStride),
          {Operand::Strided(src0, params.src0BlkStride, params.src0RepStride),
           Operand::Strided(src1, params.src1BlkStride, params.src1RepStride)},
          2,
          compute};
}

namespace lane_op {

simd::U32 Fill(const Lanes&, const Lanes&, float scalar);
simd::U32 Copy(const Lanes& first, const Lanes&, float);
simd::U32 AddInteger(const Lanes& first, const Lanes&, float scalar);
simd::U32 AddScalar(const Lanes& first, const Lanes&, float scalar);
simd::U32 AtLeast(const Lanes& first, const Lanes&, float scalar);
simd::U32 AtMost(const Lanes& first, const Lanes&, float scalar);
simd::U32 Floor(const Lanes& first, const Lanes&, float);
simd::U32 FloorToInteger(const Lanes& first, const Lanes&, float);
simd::U32 AddIntegers(const Lanes& first, const Lanes& second, float);
simd::U32 Scale(const Lanes& first, const Lanes&, float scalar);
simd::U32 ScaleAndAdd(const Lanes& first, const Lanes& second, float scalar);
simd::U32 Add(const Lanes& first, const Lanes& second, float);
simd::U32 Multiply(const Lanes& first, const Lanes& second, float);
simd::U32 Divide(const Lanes& first, const Lanes& second, float);
simd::U32 FromHalf(const Lanes& first, const Lanes&, float);
simd::U32 FromBfloat16(const Lanes& first, const Lanes&, float);
simd::U32 ToHalf(const Lanes& first, const Lanes&, float);
simd::U32 ToBfloat16(const Lanes& first, const Lanes&, float);

}  // namespace lane_op

// Carries a scalar of up to 32 bits as a float's bits.
template <typename T>
float ScalarBits(T value) {
  float bits = 0;
  std::memcpy(&bits, &value, sizeof(value));
  return bits;
}

// Each repeat writes or reads 64 bits, lowest lane first.
void CompareEqual(uint8_t* bits, const Operand& first, const Operand& second, int64_t repeats,
                  Site site);
void SelectOrScalar(const Operand& dst, const uint8_t* bits, const Operand& src, float scalar,
                    int64_t mask, int64_t repeats, int64_t last_mask, Site site);

void CompareWithScalar(uint8_t* bits, const Operand& src, int32_t scalar, int64_t count, Site site);
void GatherWords(const Operand& dst, const uint8_t* src, const Operand& offsets, int64_t count,
                 Site site);
void CountUp(const Operand& dst, float first, int64_t count, Site site);

inline void WithScalar(const AscendC::LocalTensor<float>& dst,
                       const AscendC::LocalTensor<float>& src,
                       decltype(VectorInstruction::compute) compute, float scalar, int64_t count,
                       Site site) {
  VectorInstruction{Operand::Dense(dst), {Operand::Dense(src)}, 1, compute, scalar}.RunCount(count,
                                                                                             site);
}

void SumEachRepeat(uint8_t* dst, int64_t dst_stride, const Operand& src, int64_t mask,
                   int64_t repeats, Site site);

}  // namespace emulator

namespace AscendC {

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const T& scalarValue, uint64_t mask,
               emulator::Field<uint8_t> repeatTime, emulator::Field<uint16_t> dstBlockStride,
               emulator::Field<uint8_t> dstRepeatStride, EMULATOR_SITE) {
  using namespace emulator;
  Check(UnaryRepeatParams{dstBlockStride, 0, dstRepeatStride, 0}, site);
  const Operand to = Operand::Strided(dst, dstBlockStride, dstRepeatStride);
  VectorInstruction{to, {}, 0, lane_op::Fill, scalarValue}.RunRepeats(mask, repeatTime, site);
}

template <typename T>
void Muls(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
          const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  WithScalar(dst, src, lane_op::Scale, scalarValue, count, site);
}

template <typename T>
void Muls(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue, uint64_t mask,
          emulator::Field<uint8_t> repeatTime, const UnaryRepeatParams& params, EMULATOR_SITE) {
  using namespace emulator;
  Check(params, site);
  const Operand to = Operand::Strided(dst, params.dstBlkStride, params.dstRepStride);
  const Operand from = Operand::Strided(src, params.srcBlkStride, params.srcRepStride);
  VectorInstruction{to, {from}, 1, lane_op::Scale, scalarValue}.RunRepeats(mask, repeatTime, site);
}

template <typename T>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
          const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  const Operand to = Operand::Dense(dst);
  VectorInstruction{to, {Operand::Dense(src), to}, 2, lane_op::ScaleAndAdd, scalarValue}.RunCount(
      count, site);
}

template <typename T>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue, uint64_t mask,
          emulator::Field<uint8_t> repeatTime, const UnaryRepeatParams& params, EMULATOR_SITE) {
  using namespace emulator;
  Check(params, site);
  const Operand to = Operand::Strided(dst, params.dstBlkStride, params.dstRepStride);
  const Operand from = Operand::Strided(src, params.srcBlkStride, params.srcRepStride);
  VectorInstruction{to, {from, to}, 2, lane_op::ScaleAndAdd, scalarValue}.RunRepeats(
      mask, repeatTime, site);
}

template <typename T>
void Add(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Add", site);
  VectorInstruction{
      Operand::Dense(dst), {Operand::Dense(src0), Operand::Dense(src1)}, 2, lane_op::Add}
      .RunCount(count, site);
}

template <typename T>
void Add(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         uint64_t mask, emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
         EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Add", site);
  VectorInstruction instruction = Strided(dst, src0, src1, params, lane_op::Add, site);
  instruction.may_accumulate = dst.GetPhyAddr() == src1.GetPhyAddr() &&
                               (params.dstRepStride == 0 || params.src1RepStride == 0);
  instruction.RunRepeats(mask, repeatTime, site);
}

inline void Mul(const LocalTensor<float>& dst, const LocalTensor<float>& src0,
                const LocalTensor<float>& src1, uint64_t mask, emulator::Field<uint8_t> repeatTime,
                const BinaryRepeatParams& params, EMULATOR_SITE) {
  using namespace emulator;
  Strided(dst, src0, src1, params, lane_op::Multiply, site).RunRepeats(mask, repeatTime, site);
}

inline void MulAddDst(const LocalTensor<float>& dst, const LocalTensor<float>& src0,
                      const LocalTensor<float>& src1, uint64_t mask,
                      emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
                      EMULATOR_SITE) {
  using namespace emulator;
  VectorInstruction instruction = Strided(dst, src0, src1, params, lane_op::Multiply, site);
  instruction.cycles_per_repeat = cost::kMultiplyAddRepeatCycles;
  instruction.adds_to_dst = true;
  instruction.RunRepeats(mask, repeatTime, site);
}

inline void Adds(const LocalTensor<int32_t>& dst, const LocalTensor<int32_t>& src,
                 const int32_t& scalarValue, const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  VectorInstruction{
      Operand::Dense(dst), {Operand::Dense(src)}, 1, lane_op::AddInteger, ScalarBits(scalarValue)}
      .RunCount(count, site);
}

inline void Adds(const LocalTensor<float>& dst, const LocalTensor<float>& src,
                 const float& scalarValue, const int32_t& count, EMULATOR_SITE) {
  emulator::WithScalar(dst, src, emulator::lane_op::AddScalar, scalarValue, count, site);
}

inline void Maxs(const LocalTensor<float>& dst, const LocalTensor<float>& src,
                 const float& scalarValue, const int32_t& count, EMULATOR_SITE) {
  emulator::WithScalar(dst, src, emulator::lane_op::AtLeast, scalarValue, count, site);
}

inline void Mins(const LocalTensor<float>& dst, const LocalTensor<float>& src,
                 const float& scalarValue, const int32_t& count, EMULATOR_SITE) {
  emulator::WithScalar(dst, src, emulator::lane_op::AtMost, scalarValue, count, site);
}

inline void Add(const LocalTensor<int32_t>& dst, const LocalTensor<int32_t>& src0,
                const LocalTensor<int32_t>& src1, const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  VectorInstruction{
      Operand::Dense(dst), {Operand::Dense(src0), Operand::Dense(src1)}, 2, lane_op::AddIntegers}
      .RunCount(count, site);
}

inline void CreateVecIndex(LocalTensor<float> dst, const float& firstValue, uint32_t count,
                           EMULATOR_SITE) {
  emulator::CountUp(emulator::Operand::Dense(dst), firstValue, count, site);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& srcOffset, uint32_t srcBaseAddr, uint32_t count,
            EMULATOR_SITE) {
  using namespace emulator;
  static_assert(sizeof(T) == 4, "only the 32-bit form is emulated");
  Core::Current().CheckAligned(src.GetPhyAddr(), kBlockBytes);
  GatherWords(Operand::Dense(dst), Operand::Dense(src).address + srcBaseAddr,
              Operand::Dense(srcOffset), count, site);
}

inline void CompareScalar(const LocalTensor<uint8_t>& dst, const LocalTensor<int32_t>& src0,
                          int32_t src1Scalar, CMPMODE /*cmpMode*/, uint32_t count, EMULATOR_SITE) {
  emulator::CompareWithScalar(dst.GetPhyAddr(), emulator::Operand::Dense(src0), src1Scalar, count,
                              site);
}

inline void Cast(const LocalTensor<int32_t>& dst, const LocalTensor<int64_t>& src,
                 const RoundMode& roundMode, uint32_t count, EMULATOR_SITE) {
  using namespace emulator;
  if (roundMode != RoundMode::CAST_NONE)
    Refuse(site, "rounding", "int64 to int32 takes CAST_NONE only");
  // A repeat is sized by the wider type, so 64 lanes take two.
  VectorInstruction{Operand::Dense(dst),    {Operand::Dense(src)}, 1, lane_op::Copy, 0,
                    2 * cost::kRepeatCycles}
      .RunCount(count, site);
}

// A2 ignores the mask and the destination's strides.
inline void Compare(const LocalTensor<uint8_t>& dst, const LocalTensor<int32_t>& src0,
                    const LocalTensor<int32_t>& src1, CMPMODE /*cmpMode*/, uint64_t mask,
                    emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
                    EMULATOR_SITE) {
  using namespace emulator;
  Check(params, site);
  CheckField(site, "Compare's mask", static_cast<int64_t>(mask), kRepeatLanes, kRepeatLanes);
  CompareEqual(dst.GetPhyAddr(), Operand::Strided(src0, params.src0BlkStride, params.src0RepStride),
               Operand::Strided(src1, params.src1BlkStride, params.src1RepStride), repeatTime,
               site);
}

inline void Select(const LocalTensor<float>& dst, const LocalTensor<uint8_t>& selMask,
                   const LocalTensor<float>& src0, float src1, SELMODE /*selMode*/, uint64_t mask,
                   emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
                   EMULATOR_SITE) {
  using namespace emulator;
  Check(params, site);
  SelectOrScalar(Operand::Strided(dst, params.dstBlkStride, params.dstRepStride),
                 selMask.GetPhyAddr(),
                 Operand::Strided(src0, params.src0BlkStride, params.src0RepStride), src1,
                 static_cast<int64_t>(mask), repeatTime, static_cast<int64_t>(mask), site);
}

inline void Select(const LocalTensor<float>& dst, const LocalTensor<uint8_t>& selMask,
                   const LocalTensor<float>& src0, float src1, SELMODE /*selMode*/, uint32_t count,
                   EMULATOR_SITE) {
  using namespace emulator;
  SelectOrScalar(Operand::Dense(dst), selMask.GetPhyAddr(), Operand::Dense(src0), src1,
                 kRepeatLanes, (count + kRepeatLanes - 1) / kRepeatLanes,
                 (count - 1) % kRepeatLanes + 1, site);
}

template <typename T>
void Div(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Div", site);
  VectorInstruction{
      Operand::Dense(dst),      {Operand::Dense(src0), Operand::Dense(src1)}, 2, lane_op::Divide, 0,
      cost::kDivideRepeatCycles}
      .RunCount(count, site);
}

template <typename T, typename U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& roundMode,
          uint32_t count, EMULATOR_SITE) {
  using namespace emulator;
  if constexpr (std::is_same_v<U, float> && sizeof(T) == sizeof(U)) {
    if (roundMode != RoundMode::CAST_FLOOR)
      Refuse(site, "rounding", "a Cast to whole numbers is emulated for CAST_FLOOR only");
    const auto floor = std::is_same_v<T, float> ? lane_op::Floor : lane_op::FloorToInteger;
    return WithScalar(dst.template ReinterpretCast<float>(), src, floor, 0, count, site);
  }
  constexpr bool kWiden = std::is_same_v<T, float>;
  constexpr bool kHalf = std::is_same_v<T, half> || std::is_same_v<U, half>;
  if (kWiden == std::is_same_v<U, float>) {
    Refuse(site, "dtype", "Cast converts between float and a 16-bit type");
  }
  if (kWiden ? roundMode != RoundMode::CAST_NONE : !kHalf && roundMode != RoundMode::CAST_RINT) {
    Refuse(site, "rounding",
           kWiden ? "a widening Cast takes CAST_NONE only"
                  : "float to bfloat16 needs an explicit rounding mode");
  }
  if (!kWiden) Core::Current().CheckKeepsNonFinite(site);
  const auto convert = kWiden ? (kHalf ? lane_op::FromHalf : lane_op::FromBfloat16)
                              : (kHalf ? lane_op::ToHalf : lane_op::ToBfloat16);
  VectorInstruction{Operand::Dense(dst), {Operand::Dense(src)}, 1, convert}.RunCount(count, site);
}

template <typename T>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t mask,
                    int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride,
                    int32_t srcRepStride, EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("WholeReduceSum", site);
  SumEachRepeat(reinterpret_cast<uint8_t*>(dst.GetPhyAddr()), dstRepStride,
                Operand::Strided(src, srcBlkStride, srcRepStride), mask, repeatTime, site);
}

}  // namespace AscendC
#endif

namespace emulator {

// A result that goes straight to global memory is in no cache yet, so its lines are asked for
// early.
template <typename T>
void Fill(T* dst, T value, int32_t count) {
  constexpr int32_t kLine = kCacheLine / sizeof(T);

  using Vector = typename simd::VectorOf<T, std::min(simd::kBytes, 64U)>::Type;
  const Vector values = value - Vector{};
  if (count < kLine) return static_cast<void>(std::fill_n(dst, count, value));
  const auto fill_line = [&](T* line) {
    for (uint32_t i = 0; i < kLine; i += sizeof(Vector) / sizeof(T)) simd::Store(line + i, values);
  };
  fill_line(dst);
  T* last = dst + count - kLine;
  const size_t before_a_line = -reinterpret_cast<uintptr_t>(dst) % kCacheLine / sizeof(T);
  for (T* line = dst + before_a_line; line < last; line += kLine) {
    PrefetchLine<true>(line, kAheadBytes);
    fill_line(line);
  }
  fill_line(last);
}

}  // namespace emulator

namespace AscendC {

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const T& scalarValue, const int32_t& count,
               [[maybe_unused]] EMULATOR_SITE) {
  using namespace emulator;
#if ASCOPS_STRICT
  VectorInstruction fill{Operand::Dense(dst), {}, 0, lane_op::Fill, ScalarBits(scalarValue)};
  fill.cycles_per_repeat = cost::kRepeatCycles * sizeof(T) / sizeof(float);
  fill.RunCount(count, site);
#else
  pending.Call<Fill<T> >(dst.GetPhyAddr(), scalarValue, count);
#endif
}

}  // namespace AscendC
