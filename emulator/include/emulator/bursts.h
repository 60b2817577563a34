// The data movement of a DMA instruction.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "emulator/simd.h"

namespace emulator {

struct Bursts {
  int64_t count;
  int64_t bytes;
  int64_t global_pitch;
  int64_t local_pitch;
};

// Copies at most 2 * kStep bytes in pieces of constant size.
template <uint32_t kStep>
EMULATOR_INLINE void CopyShort(uint8_t* to, const uint8_t* from, int64_t bytes) {
  if (bytes >= kStep) {
    std::memcpy(to, from, kStep);
    std::memcpy(to + bytes - kStep, from + bytes - kStep, kStep);
  } else if constexpr (kStep > 1) {
    CopyShort<kStep / 2>(to, from, bytes);
  }
}

constexpr int64_t kCacheLine = 64;
// The CPU's own prefetcher stops at each page and each jump, so we prefetch this far ahead.
constexpr int64_t kAheadBytes = 2048;

// The address may lie past the end of its tensor.
template <bool kWrite>
EMULATOR_INLINE void PrefetchLine(const void* address, int64_t ahead) {
  const uintptr_t line = reinterpret_cast<uintptr_t>(address) + ahead;
  __builtin_prefetch(reinterpret_cast<void*>(line), kWrite);  // NOLINT(performance-no-int-to-ptr)
}

template <bool kWrite>
EMULATOR_INLINE void Prefetch(const void* address, int64_t ahead, int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += kCacheLine)
    PrefetchLine<kWrite>(address, ahead + done);
}

template <size_t kSize>
void CopyElements(uint8_t* to, int64_t to_pitch, const uint8_t* from, int64_t from_pitch,
                  int64_t count) {
#pragma GCC unroll 4
  for (; count > 0; --count, to += to_pitch, from += from_pitch) std::memcpy(to, from, kSize);
}

// `kStore` says which side is global memory.
template <bool kStore>
void CopyBursts(uint8_t* to, int64_t to_pitch, const uint8_t* from, int64_t from_pitch,
                int64_t count, int64_t bytes) {
  if (to_pitch == bytes && from_pitch == bytes) {
    bytes *= count;
    count = 1;
  }
  const int64_t pitch = kStore ? to_pitch : from_pitch;
  // Short bursts prefetch a later burst; a long one prefetches its own later bytes.
  const int64_t ahead = count > 1 && bytes < 4 * kAheadBytes
                            ? (kAheadBytes / std::max(bytes, kCacheLine) + 1) * pitch
                            : kAheadBytes;
  if (bytes == 2 || bytes == 4) {  // The elements of a strided row.
    return (bytes == 2 ? CopyElements<2> : CopyElements<4>)(to, to_pitch, from, from_pitch, count);
  }
  for (; count > 0; --count, to += to_pitch, from += from_pitch) {
    const uint8_t* global = kStore ? to : from;
    if (bytes <= kCacheLine) {
      PrefetchLine<kStore>(global, ahead);
      CopyShort<kCacheLine / 2>(to, from, bytes);
      continue;
    }
    const auto copy_line = [&](int64_t at) {
      using Vector = simd::VectorOf<uint8_t, std::min<uint32_t>(simd::kBytes, kCacheLine)>::Type;
      PrefetchLine<kStore>(global, ahead + at);
      for (int64_t i = at; i < at + kCacheLine; i += sizeof(Vector))
        simd::Store(to + i, simd::Load<Vector>(from + i));
    };
    copy_line(0);
    for (int64_t at = kCacheLine - reinterpret_cast<uintptr_t>(to) % kCacheLine;
         at < bytes - kCacheLine; at += kCacheLine)
      copy_line(at);
    copy_line(bytes - kCacheLine);
  }
}

}  // namespace emulator
