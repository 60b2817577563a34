// TransDataTo5HD on 32-bit data: each repeat turns 16 rows of 8 into 8 rows of 16.
#pragma once

#include <cstdint>
#include <cstring>

#include "emulator/core.h"
#include "emulator/costs.h"
#include "emulator/pending.h"
#include "emulator/simd.h"

namespace AscendC {

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
  bool dstHighHalf = false;
  bool srcHighHalf = false;
  emulator::Field<uint8_t> repeatTimes = 1;
  emulator::Field<uint16_t> dstRepStride;
  emulator::Field<uint16_t> srcRepStride;
};

}  // namespace AscendC

namespace emulator {

inline uint8_t* BlockAt(uint64_t address, int64_t offset) {
  return reinterpret_cast<uint8_t*>(address) + offset;  // NOLINT(performance-no-int-to-ptr)
}

// Row i of the result goes to to[2 * i]: the other half of that row comes from the next 8 sources.
EMULATOR_INLINE void TransposeEightByEight(const uint64_t* to, int64_t to_offset,
                                           const uint64_t* from, int64_t from_offset) {
#if defined(__AVX2__)
  // Loading rows i and i + 4 side by side leaves only in-lane shuffles.
#pragma GCC unroll 2
  for (int half = 0; half < 2; ++half) {
    __m256 rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      rows[i] = _mm256_set_m128(simd::Load<__m128>(BlockAt(from[i + 4], from_offset + 16 * half)),
                                simd::Load<__m128>(BlockAt(from[i], from_offset + 16 * half)));
    }
    const __m256 pairs[4] = {
        _mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3]),
        _mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])};
#pragma GCC unroll 2
    for (int i = 0; i < 4; i += 2) {
      simd::Store(BlockAt(to[2 * (4 * half + i)], to_offset),
                  _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0x44));
      simd::Store(BlockAt(to[2 * (4 * half + i + 1)], to_offset),
                  _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0xee));
    }
  }
#else
  uint32_t rows[8][8];
  for (int row = 0; row < 8; ++row) std::memcpy(rows[row], BlockAt(from[row], from_offset), 32);
  for (int column = 0; column < 8; ++column) {
    uint32_t turned[8];
    for (int row = 0; row < 8; ++row) turned[row] = rows[row][column];
    std::memcpy(BlockAt(to[2 * column], to_offset), turned, 32);
  }
#endif
}

EMULATOR_INLINE void TransposeRepeat(const uint64_t* to, int64_t to_offset, const uint64_t* from,
                                     int64_t from_offset) {
  TransposeEightByEight(to, to_offset, from, from_offset);
  TransposeEightByEight(to + 1, to_offset, from + 8, from_offset);
}

// Checks one repeat, and moves its taints as the data will move.
inline void TransposeTaints(Core& core, const uint64_t* to, int64_t to_offset, const uint64_t* from,
                            int64_t from_offset) {
  uint64_t to_taints[AscendC::NCHW_CONV_ADDR_LIST_SIZE];
  uint64_t from_taints[AscendC::NCHW_CONV_ADDR_LIST_SIZE];
  // Writing first makes any overlap show up as a read of the instruction's own output.
  for (int i = 0; i < AscendC::NCHW_CONV_ADDR_LIST_SIZE; ++i) {
    core.CheckAligned(BlockAt(to[i], 0), kBlockBytes);
    to_taints[i] = reinterpret_cast<uint64_t>(core.Write(BlockAt(to[i], to_offset), kBlockBytes));
  }
  for (int i = 0; i < AscendC::NCHW_CONV_ADDR_LIST_SIZE; ++i) {
    core.CheckAligned(BlockAt(from[i], 0), kBlockBytes);
    from_taints[i] =
        reinterpret_cast<uint64_t>(core.Read(BlockAt(from[i], from_offset), kBlockBytes));
  }
  TransposeRepeat(to_taints, 0, from_taints, 0);
}

}  // namespace emulator

namespace AscendC {

template <typename T>
void TransDataTo5HD(uint64_t dstList[NCHW_CONV_ADDR_LIST_SIZE],
                    uint64_t srcList[NCHW_CONV_ADDR_LIST_SIZE], const TransDataTo5HDParams& params,
                    EMULATOR_SITE) {
  using namespace emulator;
  static_assert(sizeof(T) == 4, "only the 32-bit form is emulated");
  if constexpr (kStrict) {
    params.repeatTimes.Check(site, "repeatTimes");
    params.dstRepStride.Check(site, "dstRepStride");
    params.srcRepStride.Check(site, "srcRepStride");
    Core& core = Core::Current();
    core.pipes().RunScalar(2 * NCHW_CONV_ADDR_LIST_SIZE);  // Filling the address lists.
    core.Issue(Pipe::kVector, site);
    // Fast mode never holds this instruction back, so its result is not aliased.
    core.NoteStore(BlockAt(dstList[0], 0), 0);
    core.pipes().Occupy(Pipe::kVector, cost::kVectorStartup +
                                           cost::kRepeat * static_cast<double>(params.repeatTimes));
  } else {
    pending.Settle();
  }
  const int64_t repeats = params.repeatTimes;
  const int64_t to_step = params.dstRepStride * kBlockBytes;
  const int64_t from_step = params.srcRepStride * kBlockBytes;
  // The chip's quirk: a single repeat starts one stride past the listed addresses.
  const int64_t first = repeats == 1 ? 1 : 0;
  for (int64_t repeat = first; repeat < first + repeats; ++repeat) {
    if constexpr (kStrict) {
      TransposeTaints(Core::Current(), dstList, repeat * to_step, srcList, repeat * from_step);
    }
    TransposeRepeat(dstList, repeat * to_step, srcList, repeat * from_step);
  }
}

}  // namespace AscendC
