// TransDataTo5HD on 32-bit data: each repeat transposes 16 rows of 8 into 8 rows of 16.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "emulator/core.h"
#include "emulator/costs.h"
#include "emulator/deferred.h"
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

// Transposes 8 rows of 8 floats. The pitches are in bytes.
EMULATOR_INLINE void TransposeEightByEight(uint8_t* to, int64_t to_pitch, const uint8_t* from,
                                           int64_t from_pitch) {
#if defined(__AVX2__)
  // Loading rows i and i + 4 side by side leaves only in-lane shuffles.
#pragma GCC unroll 2
  for (int half = 0; half < 2; ++half, from += 16) {
    __m256 rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      rows[i] = _mm256_set_m128(simd::Load<__m128>(from + (i + 4) * from_pitch),
                                simd::Load<__m128>(from + i * from_pitch));
    }
    const __m256 pairs[4] = {
        _mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3]),
        _mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])};
#pragma GCC unroll 2
    for (int i = 0; i < 4; i += 2, to += 2 * to_pitch) {
      simd::Store(to, _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0x44));
      simd::Store(to + to_pitch, _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0xee));
    }
  }
#else
  uint32_t rows[8][8];
  for (int row = 0; row < 8; ++row) std::memcpy(rows[row], from + row * from_pitch, 32);
  for (int column = 0; column < 8; ++column) {
    uint32_t transposed[8];
    for (int row = 0; row < 8; ++row) transposed[row] = rows[row][column];
    std::memcpy(to + column * to_pitch, transposed, 32);
  }
#endif
}

#if defined(__AVX512F__)
// Each register holds rows i and i + 8, so that every result is one whole row.
EMULATOR_INLINE void TransposeSixteenByEight(uint8_t* to, int64_t to_pitch, const uint8_t* from,
                                             int64_t from_pitch) {
  constexpr uint16_t kAll = simd::kAllLanes;
  __m512 rows[8];
  __m512 pairs[8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    rows[i] = _mm512_maskz_insertf32x8(kAll, _mm512_maskz_loadu_ps(0xff, from + i * from_pitch),
                                       simd::Load<__m256>(from + (i + 8) * from_pitch), 1);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm512_maskz_unpacklo_ps(kAll, rows[i], rows[i + 1]);
    pairs[i + 1] = _mm512_maskz_unpackhi_ps(kAll, rows[i], rows[i + 1]);
  }
  const __m512i low = _mm512_setr_epi32(0, 1, 2, 3, 16, 17, 18, 19, 8, 9, 10, 11, 24, 25, 26, 27);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(4));
  const auto store = [&](int column, __m512 top, __m512 bottom) {
    simd::Store(to + column * to_pitch, _mm512_permutex2var_ps(top, low, bottom));
    simd::Store(to + (column + 4) * to_pitch, _mm512_permutex2var_ps(top, high, bottom));
  };
#pragma GCC unroll 2
  for (int i = 0; i < 2; ++i) {
    store(2 * i, _mm512_maskz_shuffle_ps(kAll, pairs[i], pairs[i + 2], 0x44),
          _mm512_maskz_shuffle_ps(kAll, pairs[i + 4], pairs[i + 6], 0x44));
    store(2 * i + 1, _mm512_maskz_shuffle_ps(kAll, pairs[i], pairs[i + 2], 0xee),
          _mm512_maskz_shuffle_ps(kAll, pairs[i + 4], pairs[i + 6], 0xee));
  }
}
#endif

// The 16 blocks of one repeat's source or result, in the order of its address list.
struct EvenBlocks {
  uint8_t* first;
  int64_t step;
  int64_t pair_step;
};

// Row i of the result is the i-th pair of its blocks. `ninth_row` is where the source's second
// half starts, if it does not just follow the first.
EMULATOR_INLINE void TransposeRepeat(const EvenBlocks& to, const uint8_t* from, int64_t from_pitch,
                                     int64_t ninth_row = 0) {
#if defined(__AVX512F__)
  if (to.step == kBlockBytes && ninth_row == 0)
    return TransposeSixteenByEight(to.first, to.pair_step, from, from_pitch);
#endif
  TransposeEightByEight(to.first, to.pair_step, from, from_pitch);
  TransposeEightByEight(to.first + to.step, to.pair_step,
                        from + (ninth_row != 0 ? ninth_row : 8 * from_pitch), from_pitch);
}

// For blocks that lie anywhere.
inline void TransposeRepeat(const uint64_t* to, int64_t to_offset, const uint64_t* from,
                            int64_t from_offset) {
  uint8_t rows[AscendC::NCHW_CONV_ADDR_LIST_SIZE * kBlockBytes];
  uint8_t transposed[sizeof(rows)];
  for (size_t i = 0; i < sizeof(rows); i += kBlockBytes)
    std::memcpy(rows + i, BlockAt(*from++, from_offset), kBlockBytes);
  TransposeRepeat({transposed, kBlockBytes, 2 * kBlockBytes}, rows, kBlockBytes);
  for (size_t i = 0; i < sizeof(rows); i += kBlockBytes)
    std::memcpy(BlockAt(*to++, to_offset), transposed + i, kBlockBytes);
}

inline std::optional<EvenBlocks> AsEvenBlocks(const uint64_t* list) {
  const uint64_t pair_step = list[2] - list[0];
  uint64_t uneven = 0;
  for (int i = 0; i + 2 < AscendC::NCHW_CONV_ADDR_LIST_SIZE; ++i)
    uneven |= (list[i + 2] - list[i]) ^ pair_step;
  if (uneven != 0) return std::nullopt;
  return EvenBlocks{BlockAt(list[0], 0), static_cast<int64_t>(list[1] - list[0]),
                    static_cast<int64_t>(pair_step)};
}

// Whether each half of a source list has one pitch, and the same.
inline bool HasEvenHalves(const uint64_t* list) {
  uint64_t uneven = 0;
  for (int i = 0; i + 1 < AscendC::NCHW_CONV_ADDR_LIST_SIZE; ++i)
    uneven |= i == 7 ? 0 : (list[i + 1] - list[i]) ^ (list[1] - list[0]);
  return uneven == 0 && list[8] != list[0];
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
    core.pipes().RunScalar(2 * NCHW_CONV_ADDR_LIST_SIZE);  // The vendor's code loads both lists.
    core.Issue(Pipe::kVector, site);
    // Fast mode never defers this instruction, so its result never goes straight to GM.
    core.NoteStore(BlockAt(dstList[0], 0), 0);
    core.pipes().Occupy(
        Pipe::kVector,
        cost::kVectorStartupCycles + cost::kRepeatCycles * static_cast<double>(params.repeatTimes));
  } else {
    deferred.Flush();
  }
  const int64_t repeats = params.repeatTimes;
  const int64_t to_step = params.dstRepStride * kBlockBytes;
  const int64_t from_step = params.srcRepStride * kBlockBytes;
  // The chip's quirk: a single repeat starts one stride past the listed addresses.
  const int64_t first = repeats == 1 ? 1 : 0;
  if constexpr (!kStrict) {
    const auto to = AsEvenBlocks(dstList);
    if (to && HasEvenHalves(srcList)) {
      const auto pitch = static_cast<int64_t>(srcList[1] - srcList[0]);
      const auto ninth_row = static_cast<int64_t>(srcList[8] - srcList[0]);
      for (int64_t repeat = first; repeat < first + repeats; ++repeat) {
        TransposeRepeat({to->first + repeat * to_step, to->step, to->pair_step},
                        BlockAt(srcList[0], repeat * from_step), pitch, ninth_row);
      }
      return;
    }
  }
  for (int64_t repeat = first; repeat < first + repeats; ++repeat) {
    if constexpr (kStrict) {
      TransposeTaints(Core::Current(), dstList, repeat * to_step, srcList, repeat * from_step);
    }
    TransposeRepeat(dstList, repeat * to_step, srcList, repeat * from_step);
  }
}

}  // namespace AscendC
