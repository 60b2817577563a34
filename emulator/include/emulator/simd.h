// Vectors of 32-bit lanes, one register wide, and the conversions that need more than an operator.
#pragma once

#include <cstdint>
#include <cstring>

#include "emulator/language.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace emulator::simd {

// Strict mode has the chip's registers; fast mode has the host's.
#if ASCOPS_STRICT
#define EMULATOR_REGISTER_BYTES 256
#elif defined(__AVX512F__)
#define EMULATOR_REGISTER_BYTES 64
#elif defined(__AVX2__)
#define EMULATOR_REGISTER_BYTES 32
#else
#define EMULATOR_REGISTER_BYTES 16
#endif

constexpr uint32_t kBytes = EMULATOR_REGISTER_BYTES;
constexpr uint32_t kLanes = kBytes / 4;
// For AVX-512's masked forms; GCC 12 warns about its own unmasked ones.
constexpr uint16_t kAllLanes = 0xffff;

using F32 = float __attribute__((vector_size(kBytes)));
using U32 = uint32_t __attribute__((vector_size(kBytes)));
using I32 = int32_t __attribute__((vector_size(kBytes)));
using U16 = uint16_t __attribute__((vector_size(kBytes / 2)));  // One value for each 32-bit lane.

template <typename Vector>
EMULATOR_INLINE Vector Load(const void* address) {
  Vector value;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

template <typename Vector>
EMULATOR_INLINE void Store(void* address, Vector value) {
  std::memcpy(address, &value, sizeof(value));
}

template <typename Element, uint32_t kSize>
struct VectorOf {
  typedef Element Type __attribute__((vector_size(kSize)));  // NOLINT(modernize-use-using)
};

// A 32-byte data block, or all of a shorter register.
using Block = VectorOf<uint32_t, (kBytes < kBlockBytes ? kBytes : kBlockBytes)>::Type;

// The register whose i-th block is `block(i)`.
template <typename Make>
EMULATOR_INLINE U32 FromBlocks(Make block) {
#if EMULATOR_REGISTER_BYTES == 64
  const auto low = _mm512_castsi256_si512(reinterpret_cast<__m256i>(block(0)));
  return reinterpret_cast<U32>(
      _mm512_maskz_inserti64x4(0xff, low, reinterpret_cast<__m256i>(block(1)), 1));
#else
  U32 all;
  for (uint32_t i = 0; i < kBytes / sizeof(Block); ++i)
    Store(reinterpret_cast<Block*>(&all) + i, block(i));
  return all;
#endif
}

template <typename Element, uint32_t kWhich, typename Vector>
EMULATOR_INLINE auto HalfOf(Vector value) {
  using Half = typename VectorOf<Element, sizeof(Vector) / 2>::Type;
  return Load<Half>(reinterpret_cast<const uint8_t*>(&value) + kWhich * sizeof(Half));
}

// Stores the first `bytes` of a vector, fewer than all, by halving it in registers.
template <typename Vector>
EMULATOR_INLINE void StoreHalves(uint8_t* address, Vector value, uint32_t bytes) {
  constexpr uint32_t kHalf = sizeof(value) / 2;
  if constexpr (kHalf == 4) {
    uint64_t rest = Load<uint64_t>(&value);
    if ((bytes & 4) != 0) {
      Store(address, static_cast<uint32_t>(rest));
      rest >>= 32;
    }
    if ((bytes & 2) != 0) Store(address + (bytes & 4), static_cast<uint16_t>(rest));
  } else {
    auto rest = HalfOf<uint32_t, 0>(value);
    if ((bytes & kHalf) != 0) {
      Store(address, rest);
      address += kHalf;
      rest = HalfOf<uint32_t, 1>(value);
    }
    StoreHalves(address, rest, bytes);
  }
}

// Stores the first `bytes` of a vector, an even number.
template <typename Vector>
EMULATOR_INLINE void StoreFirst(void* address, Vector value, uint32_t bytes) {
  if (bytes >= sizeof(value)) return Store(address, value);
#if EMULATOR_REGISTER_BYTES == 64
  const auto mask = static_cast<uint32_t>((uint64_t{1} << (bytes / 2)) - 1);
  if constexpr (sizeof(value) == 64) {
    _mm512_mask_storeu_epi16(address, mask, reinterpret_cast<__m512i>(value));
  } else {
    _mm256_mask_storeu_epi16(address, mask, reinterpret_cast<__m256i>(value));
  }
#else
  // AVX2's masked store is slow on AMD cores, and has no 16-bit form.
  StoreHalves(static_cast<uint8_t*>(address), value, bytes);
#endif
}

EMULATOR_INLINE I32 LaneNumbers() {
  I32 numbers{};
  for (uint32_t lane = 0; lane < kLanes; ++lane) numbers[lane] = static_cast<int32_t>(lane);
  return numbers;
}

// Each lane of the mask is all ones or all zeros.
EMULATOR_INLINE U32 Select(I32 mask, U32 chosen, U32 other) {
#if EMULATOR_REGISTER_BYTES == 32
  return reinterpret_cast<U32>(_mm256_blendv_ps(
      reinterpret_cast<F32>(other), reinterpret_cast<F32>(chosen), reinterpret_cast<F32>(mask)));
#else
  const auto bits = reinterpret_cast<U32>(mask);
  return (chosen & bits) | (other & ~bits);
#endif
}

EMULATOR_INLINE U32 ZeroExtend(U16 values) {
#if EMULATOR_REGISTER_BYTES == 64
  return reinterpret_cast<U32>(
      _mm512_maskz_cvtepu16_epi32(kAllLanes, reinterpret_cast<__m256i>(values)));
#elif EMULATOR_REGISTER_BYTES == 32
  return reinterpret_cast<U32>(_mm256_cvtepu16_epi32(reinterpret_cast<__m128i>(values)));
#else
  return __builtin_convertvector(values, U32);
#endif
}

EMULATOR_INLINE U16 LowHalves(U32 values) {
#if EMULATOR_REGISTER_BYTES == 32
  const auto low = reinterpret_cast<__m256i>(values & 0xffffU);
  return reinterpret_cast<U16>(
      _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
#else
  return __builtin_convertvector(values, U16);
#endif
}

EMULATOR_INLINE F32 FromHalf(U16 halves) {
#if EMULATOR_REGISTER_BYTES == 64
  return _mm512_maskz_cvtph_ps(kAllLanes, reinterpret_cast<__m256i>(halves));
#elif EMULATOR_REGISTER_BYTES == 32
  return _mm256_cvtph_ps(reinterpret_cast<__m128i>(halves));
#elif EMULATOR_REGISTER_BYTES == 16 && defined(__aarch64__)
  // arm_neon.h cannot be included: it has a bfloat16_t of its own.
  F32 values;
  asm("fcvtl %0.4s, %1.4h" : "=w"(values) : "w"(halves));
  return values;
#else
  // Moving the exponent into place and rescaling is exact for normals and subnormals alike.
  const U32 wide = ZeroExtend(halves);
  const U32 shifted = (wide & 0x7fffU) << 13;
  const auto finite = reinterpret_cast<U32>(reinterpret_cast<F32>(shifted) * 0x1p112F);
  const U32 magnitude = Select(shifted >= 0x0f800000U, shifted | 0x7f800000U, finite);
  return reinterpret_cast<F32>(magnitude | (wide & 0x8000U) << 16);
#endif
}

// Ties to even, overflow to infinity.
EMULATOR_INLINE U16 ToHalf(F32 values) {
#if EMULATOR_REGISTER_BYTES == 64
  return reinterpret_cast<U16>(_mm512_maskz_cvtps_ph(kAllLanes, values, _MM_FROUND_TO_NEAREST_INT));
#elif EMULATOR_REGISTER_BYTES == 32
  return reinterpret_cast<U16>(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
#elif EMULATOR_REGISTER_BYTES == 16 && defined(__aarch64__)
  U16 halves;
  asm("fcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(values));
  return halves;
#else
  const auto bits = reinterpret_cast<U32>(values);
  const U32 magnitude = bits & 0x7fffffffU;
  // Adding one half leaves a subnormal's rounded digits at the bottom of the mantissa.
  const U32 subnormal = reinterpret_cast<U32>(reinterpret_cast<F32>(magnitude) + 0.5F) & 0x7ffU;
  const U32 normal = (magnitude - 0x38000000U + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
  U32 result = Select(magnitude < 0x38800000U, subnormal, normal);
  result = Select(magnitude >= 0x47800000U, U32{} + 0x7c00U, result);
  result = Select(magnitude > 0x7f800000U, U32{} + 0x7e00U, result);
  return LowHalves(result | (bits >> 16 & 0x8000U));
#endif
}

// Ties to even. The result is in the low half of each lane.
EMULATOR_INLINE U32 ToBfloat16(F32 values) {
  const auto bits = reinterpret_cast<U32>(values);
  const U32 rounded = bits + 0x7fffU + (bits >> 16 & 1U);
  // NOLINTNEXTLINE(misc-redundant-expression): true for NaN, whose all-ones mask is a NaN too.
  return (rounded | reinterpret_cast<U32>(values != values)) >> 16;
}

// Adds the lanes pairwise, as the chip does.
template <uint32_t kCount = kLanes, typename Vector>
EMULATOR_INLINE float SumLanes(Vector values) {
  if constexpr (kCount == 4) {
    return (values[0] + values[2]) + (values[1] + values[3]);
  } else {
    return SumLanes<kCount / 2>(HalfOf<float, 0>(values) + HalfOf<float, 1>(values));
  }
}

}  // namespace emulator::simd
