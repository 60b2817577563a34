// How strict mode runs a memory-based vector instruction. vector.cpp has the bodies.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "emulator/core.h"
#include "emulator/lane_ops.h"
#include "emulator/tensor.h"

namespace AscendC {

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, UNKNOWN };
enum class CMPMODE : uint8_t { GT, EQ, NE };

struct UnaryRepeatParams {
  emulator::Field<uint16_t> dstBlkStride, srcBlkStride;
  emulator::Field<uint8_t> dstRepStride, srcRepStride;
};

struct BinaryRepeatParams {
  emulator::Field<uint8_t> dstBlkStride, src0BlkStride, src1BlkStride;
  emulator::Field<uint8_t> dstRepStride, src0RepStride, src1RepStride;
};

}  // namespace AscendC

namespace emulator {

template <typename T>
void RequireFloat(const char* instruction, Site site) {
  if (!std::is_same_v<T, float>) {
    Refuse(site, "dtype", instruction,
           " takes float only: sums are kept in float32, and A2 has no bfloat16 arithmetic");
  }
}

#if ASCOPS_STRICT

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

  // Calls visit(address, position within the repeat, bytes) for each contiguous piece of the lanes.
  template <typename Visit>
  void ForEachPiece(int64_t repeat, uint32_t lanes, Visit visit) const {
    uint8_t* start = address + repeat * repeat_stride * kBlockBytes;
    const uint32_t bytes = lanes * element_bytes;
    const uint32_t piece = block_stride == 1 ? bytes : kBlockBytes;
    for (uint32_t done = 0; done < bytes; done += piece) {
      visit(start + done * block_stride, done, std::min(piece, bytes - done));
    }
  }

  Lanes Read(Core& core, int64_t repeat, uint32_t count, bool may_see_own_writes) const;
  void Write(Core& core, int64_t repeat, uint32_t count, Lanes lanes) const;
};

// One instruction over 32-bit lanes; other widths occur only in Cast and Duplicate.
struct VectorInstruction {
  LaneOp op;
  Operand dst;
  std::array<Operand, 2> sources;  // Those that it lacks have no address.
  uint32_t scalar = 0;             // The bits of a scalar operand.
  bool may_accumulate = false;     // dst may be the second source with a repeat stride of 0.

  template <typename T>
  VectorInstruction& With(T value) {
    std::memcpy(&scalar, &value, sizeof(value));
    return *this;
  }
  void RunCount(int64_t count, Site site) const;
  void RunRepeats(uint64_t mask, int64_t repeats, Site site) const;

 private:
  void Run(uint32_t mask, int64_t repeats, uint32_t last_mask, Site site) const;
};

template <typename T, typename... U>
VectorInstruction Dense(LaneOp op, const AscendC::LocalTensor<T>& dst,
                        const AscendC::LocalTensor<U>&... sources) {
  return {op, Operand::Dense(dst), {Operand::Dense(sources)...}};
}

template <typename T>
VectorInstruction Strided(LaneOp op, const AscendC::LocalTensor<T>& dst,
                          const AscendC::LocalTensor<T>& src,
                          const AscendC::UnaryRepeatParams& params, Site site) {
  params.dstBlkStride.Check(site, "dstBlkStride", 1);
  params.srcBlkStride.Check(site, "srcBlkStride");
  params.dstRepStride.Check(site, "dstRepStride");
  params.srcRepStride.Check(site, "srcRepStride");
  return {op,
          Operand::Strided(dst, params.dstBlkStride, params.dstRepStride),
          {Operand::Strided(src, params.srcBlkStride, params.srcRepStride)}};
}

template <typename T>
VectorInstruction Strided(LaneOp op, const AscendC::LocalTensor<T>& dst,
                          const AscendC::LocalTensor<T>& src0, const AscendC::LocalTensor<T>& src1,
                          const AscendC::BinaryRepeatParams& params, Site site) {
  params.dstBlkStride.Check(site, "dstBlkStride", 1);
  params.src0BlkStride.Check(site, "src0BlkStride");
  params.src1BlkStride.Check(site, "src1BlkStride");
  params.dstRepStride.Check(site, "dstRepStride");
  params.src0RepStride.Check(site, "src0RepStride");
  params.src1RepStride.Check(site, "src1RepStride");
  return {op,
          Operand::Strided(dst, params.dstBlkStride, params.dstRepStride),
          {Operand::Strided(src0, params.src0BlkStride, params.src0RepStride),
           Operand::Strided(src1, params.src1BlkStride, params.src1RepStride)}};
}

enum class Comparison : uint8_t { kSameBits, kEqual, kGreater };

// Each repeat writes or reads 64 bits, lowest lane first.
void CompareLanes(uint8_t* bits, const Operand& first, const Operand* second, int32_t scalar,
                  Comparison mode, int64_t count, Site site);
// Where a bit is 0, takes `other`, or else `scalar`.
void SelectLanes(const Operand& dst, const uint8_t* bits, const Operand& src, const Operand* other,
                 uint32_t scalar, int64_t mask, int64_t repeats, int64_t last_mask, Site site);
// And, or without `second`, Not. They keep each bit's taint apart.
void CombineBits(uint8_t* dst, const uint8_t* first, const uint8_t* second, int64_t bytes,
                 Site site);
// Moves a block's first word to the compare register.
void LoadCompareRegister(const uint8_t* block, Site site);
// What the vendor's code does before a Select with a scalar.
void SpillScalar(Site site);
// Fills each block with the block of `src` at an offset in `words`, or without `src`, with the
// word.
void FillBlocks(const Operand& dst, const uint8_t* src, const uint8_t* words, int64_t repeats,
                Site site);
void CheckAddToEach(const Operand& dst, const Operand& src, int64_t count, Site site);
void GatherWords(const Operand& dst, const uint8_t* src, const Operand& offsets, int64_t count,
                 Site site);
void CountUp(const Operand& dst, float first, int64_t count, Site site);
void SumEachRepeat(uint8_t* dst, int64_t dst_stride, const Operand& src, int64_t mask,
                   int64_t repeats, Site site);

#endif

}  // namespace emulator
