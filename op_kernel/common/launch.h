// The boundary between the host library and a kernel library. A kernel library exports
// `ascops_launch_<kernel name>`, and the host finds it by that name.
#pragma once

#include <cstdint>
#include <type_traits>

// The emulator defines these first.
#ifndef ASCOPS_START
#define ASCOPS_START(kernel, blocks, ub_bytes, stream, ...) \
  kernel<<<blocks, ub_bytes, stream>>>(__VA_ARGS__)
#endif
// CANN's guide gives an AI CPU kernel one pointer, and its launch the size behind it.
#ifndef ASCOPS_START_AICPU
#define ASCOPS_START_AICPU(kernel, blocks, stream, arguments) \
  kernel<<<blocks, nullptr, stream>>>(&(arguments), sizeof(arguments))
#endif

#define ASCOPS_REQUIRE_POD(...) \
  static_assert(decltype(::ascops::ArePod(__VA_ARGS__))::value, "kernel arguments must be POD")

#define ASCOPS_LAUNCH(kernel, blocks, stream, ...) \
  ASCOPS_REQUIRE_POD(__VA_ARGS__);                 \
  ASCOPS_START(kernel, blocks, nullptr, stream, __VA_ARGS__)
#define ASCOPS_LAUNCH_SIMT(kernel, blocks, ub_bytes, stream, ...) \
  ASCOPS_REQUIRE_POD(__VA_ARGS__);                                \
  ASCOPS_START(kernel, blocks, static_cast<uint32_t>(ub_bytes), stream, __VA_ARGS__)

#define ASCOPS_LAUNCHER(name)                                                  \
  extern "C" __attribute__((visibility("default"))) void ascops_launch_##name( \
      const ::ascops::LaunchArguments& launch)

namespace ascops {

constexpr uint32_t kMostKernelTensors = 6;

template <typename... Args>
std::bool_constant<((std::is_trivial_v<Args> && std::is_standard_layout_v<Args>) && ...)> ArePod(
    const Args&...);

struct LaunchArguments {
  uint32_t blocks;
  void* stream;
  uint8_t* tensors[kMostKernelTensors];
  const void* tiling;

  template <typename Tiling>
  const Tiling& TilingAs() const {
    return *static_cast<const Tiling*>(tiling);
  }
};

// An AI CPU kernel takes one pointer, to this. The chip runs one block; the CPU build may run more.
template <typename Tiling>
struct AiCpuArguments {
  explicit AiCpuArguments(const LaunchArguments& launch)
      : blocks(launch.blocks), tiling(launch.TilingAs<Tiling>()) {
    for (uint32_t i = 0; i < kMostKernelTensors; ++i) tensors[i] = launch.tensors[i];
  }

  uint32_t block = 0;
  uint32_t blocks;
  uint8_t* tensors[kMostKernelTensors];
  Tiling tiling;
};

}  // namespace ascops

// Declares the AI CPU kernel `name`, which a .aicpu file defines, and exports its launcher.
#define ASCOPS_AICPU_LAUNCHER(name, Tiling)                            \
  extern __global__ __aicpu__ uint32_t name(void* arguments);          \
  ASCOPS_LAUNCHER(name) {                                              \
    ::ascops::AiCpuArguments<Tiling> arguments(launch);                \
    ASCOPS_REQUIRE_POD(arguments.tiling);                              \
    ASCOPS_START_AICPU(name, launch.blocks, launch.stream, arguments); \
  }
