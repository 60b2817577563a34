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

inline void CopyBursts(uint8_t* to, int64_t to_pitch, const uint8_t* from, int64_t from_pitch,
                       int64_t count, int64_t bytes) {
  constexpr int64_t kStep = std::min(simd::kBytes, 64U);
  constexpr int64_t kWorthACall = 1024;
  if (to_pitch == bytes && from_pitch == bytes) {
    bytes *= count;
    count = 1;
  }
  for (; count > 0; --count, to += to_pitch, from += from_pitch) {
    if (bytes < 2 * kStep) {
      CopyShort<kStep>(to, from, bytes);
    } else if (bytes < kWorthACall) {
      for (int64_t done = 0; done < bytes - kStep; done += kStep) {
        CopyShort<kStep>(to + done, from + done, kStep);
        asm("" ::: "memory");  // Keeps the compiler from turning the loop back into a call.
      }
      std::memcpy(to + bytes - kStep, from + bytes - kStep, kStep);
    } else {
      std::memcpy(to, from, bytes);
    }
  }
}

}  // namespace emulator
