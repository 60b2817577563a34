// The keywords and types that CANN's compiler builds in, as CUDA's. See .ci/check-device.
//
// PASS_HOST and PASS_DEVICE set host code against device code. PASS_VECTOR_FUNCTIONS counts only
// register and SIMT functions as device code, and so sets them against the rest of the kernel.
#pragma once

#include <cstdint>

#define __simd_vf__ __attribute__((device))
#define __simd_callee__ __attribute__((device))
#define __simt_vf__ __attribute__((device))
#define __simt_callee__ __attribute__((device))
#define ANYWHERE __attribute__((host, device))

#ifdef PASS_VECTOR_FUNCTIONS
#define __aicore__
#define __vector__
#else
#define __aicore__ __attribute__((device))
#define __vector__ __attribute__((global))
#endif
#define __cube__ __vector__
#define __global__
#define __launch_bounds__(threads)
#define __aicpu__
#define __gm__ __attribute__((address_space(1)))
#define __ubuf__ __attribute__((address_space(6)))
#define GM_ADDR __gm__ uint8_t*

// The host evaluates a launch's arguments. Unlike CUDA's, CANN's `<<<>>>` takes plain pointers for
// `__gm__` ones.
template <typename... Args>
void Start(Args...);
#define ASCOPS_START(...) Start(__VA_ARGS__)
#define ASCOPS_START_AICPU(...) Start(__VA_ARGS__)

enum half : uint16_t {};
enum bfloat16_t : uint16_t {};
enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX };
enum QuantMode_t { NoQuant, F322F16, F322BF16 };
__aicore__ int64_t get_ctrl();
__aicore__ void set_ctrl(uint64_t);

struct dim3 {
  ANYWHERE dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1);
  uint32_t x, y, z;
};
struct ThreadPosition {
  uint32_t x, y, z;
};
extern __attribute__((device)) const ThreadPosition threadIdx, blockDim;
