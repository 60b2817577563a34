// SIMT functions. The threads of a call run one after another, which is right for functions that
// have no barrier and no race; strict mode refuses a race.
#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>

#include "emulator/deferred.h"
#include "emulator/refusal.h"
#include "emulator/simd.h"

#if ASCOPS_REGBASE
struct dim3 {
  constexpr dim3(uint32_t x_size = 1, uint32_t y_size = 1,
                 uint32_t z_size = 1) noexcept  // NOLINT(google-explicit-constructor)
      : x(x_size), y(y_size), z(z_size) {}
  uint32_t x, y, z;
};

inline thread_local dim3 threadIdx;
inline thread_local dim3 blockDim;

namespace emulator {

template <typename Thread>
void ForEachThread(dim3 threads, const Thread& thread) {
  blockDim = threads;
  for (uint32_t z = 0; z < threads.z; ++z) {
    for (uint32_t y = 0; y < threads.y; ++y) {
      for (uint32_t x = 0; x < threads.x; ++x) {
        threadIdx = {x, y, z};
        thread();
      }
    }
  }
}

template <auto function, typename... Args>
void RunThreads(dim3 threads, Args... args) {
  ForEachThread(threads, [&] { function(args...); });
}

void RunThreadsChecked(dim3 threads, const std::function<void()>& thread, Site site);

// Stands in for the dim3 argument, to learn the caller's line.
struct ThreadsAtSite {
  ThreadsAtSite(dim3 count, EMULATOR_SITE)
      : threads(count), at(site) {}  // NOLINT(google-explicit-constructor)
  dim3 threads;
  Site at;
};

}  // namespace emulator

template <auto funcPtr, typename... Args>
void asc_vf_call(emulator::ThreadsAtSite call, Args... args) {
  static_assert((std::is_scalar_v<Args> && ...), "a SIMT function takes only pointers and scalars");
  if constexpr (emulator::kStrict) {
    emulator::Core::Current().pipes().RunScalar(sizeof...(Args) *
                                                emulator::cost::kScalarInstructionCycles);
    const auto thread = [&] { funcPtr(args...); };
    emulator::RunThreadsChecked(call.threads, std::cref(thread), call.at);
  } else {
    emulator::deferred.Call<emulator::RunThreads<funcPtr, Args...>>(call.threads, args...);
  }
}

// NOLINTBEGIN(bugprone-reserved-identifier): the names are the vendor's.
EMULATOR_INLINE float __half2float(half x) {
  return emulator::simd::FromHalf(emulator::simd::U16{x.bits})[0];
}
EMULATOR_INLINE float __uint_as_float(uint32_t x) { return emulator::simd::Load<float>(&x); }
EMULATOR_INLINE float __bfloat162float(bfloat16_t x) {
  const uint32_t bits = uint32_t{x.bits} << 16;
  return emulator::simd::Load<float>(&bits);
}
EMULATOR_INLINE half __float2half_rn(float x) {
  return {emulator::simd::ToHalf(emulator::simd::F32{x})[0]};
}
EMULATOR_INLINE bfloat16_t __float2bfloat16_rn(float x) {
  const auto bits = emulator::simd::Load<uint32_t>(&x);
  return {static_cast<uint16_t>(x != x ? 0x7fff : (bits + 0x7fffU + (bits >> 16 & 1U)) >> 16)};
}
// NOLINTEND(bugprone-reserved-identifier)
#endif
