// What the host hands to an emulated launch in place of a stream, and what it gets back.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace emulator {

enum class Pipe : uint8_t { kScalar, kVector, kCube, kMte1, kMte2, kMte3, kFixpipe };
constexpr int kPipeCount = 7;
constexpr std::array<const char*, kPipeCount> kPipeNames = {"S",    "V",    "M",  "MTE1",
                                                            "MTE2", "MTE3", "FIX"};

enum class Space : uint8_t { kUb, kL1, kL0A, kL0B, kL0C };
constexpr std::array<const char*, 5> kSpaceNames = {"UB", "L1", "L0A", "L0B", "L0C"};

struct Machine {
  uint32_t cores = 0;
  uint32_t ub_bytes = 0;
  uint32_t mhz = 0;
  uint32_t hbm_gb_per_s = 0;
  uint32_t cube_cores = 0;
  std::array<uint32_t, 4> cube_bytes{};  // L1, L0A, L0B and L0C.
};

// One tensor in global memory. A launch either reads it or writes it.
struct Region {
  const uint8_t* begin = nullptr;
  uint64_t span_bytes = 0;
  uint64_t payload_bytes = 0;  // Less than the span where a view has gaps.
  bool output = false;
};

// An interval in which a pipe is busy.
struct Span {
  Pipe pipe;
  double start_us;
  double duration_us;
};

struct LaunchReport {
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  double estimated_us = 0;
  std::array<double, kPipeCount> busy_us{};  // This and the timeline are of the slowest core.
  std::vector<Span> timeline;
};

struct LaunchContext {
  Machine machine;
  std::vector<Region> regions;
  LaunchReport report;
  std::string refusal;  // Empty unless strict mode refused the kernel.
  void (*for_each)(int64_t, const std::function<void(int64_t)>&) = nullptr;  // Fast mode's threads.
};

}  // namespace emulator
