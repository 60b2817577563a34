// The chips that plans are made for. The host's CPU is one of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ascops {

// Rough cycles of one core, good enough to rank tilings. Strict mode's estimate does not use them.
struct CoreCosts {
  double lanes;          // Floats in a vector.
  double instruction;    // Starting a vector instruction or a register function.
  double row;            // Each row inside a register function.
  double load;           // Each vector read.
  double store;          // Each vector written.
  double partial_store;  // On top, for a vector written in part.
  double across_lanes;   // Adding up one vector.
  double transpose;      // Transposing 16 x 8 floats.
  double chunk;          // The scalar work for each chunk.
  double copy;           // Each DMA instruction.
  double burst;          // Each burst, at least.
  double gap;            // Each jump in global memory; on a chip, each load at an odd pitch.
  double bytes_per_cycle;
  uint32_t cache_bytes;  // Local memory beyond this is slower; 0 if all of it is alike.
  int64_t least_bytes;   // Less traffic than this is not worth another core.
};

struct Chip {
  std::string_view name;
  std::string_view kernels;  // The suffix of its kernel library.
  uint32_t vector_cores;
  uint32_t cube_cores;
  uint32_t mhz;
  uint32_t hbm_gb_per_s;
  uint32_t ub_bytes;
  bool regbase;
  bool is_host;  // Copies take the core's own time, and a copy-in of a packed tile is free.
  const CoreCosts* costs;
  uint32_t l0c_bytes;
  uint32_t l0_bytes = 64 << 10;  // L0A and L0B, each.
  uint32_t l1_bytes = 512 << 10;
};

const std::vector<Chip>& AscendChips();

// Returns null for a name that is not in the table.
const Chip* FindChip(std::string_view name);

// A listed chip with the instruction set of this SoC name, or null.
const Chip* FindFamily(std::string_view soc);

// The row for fast mode, with the widest vectors that this CPU has, or those that the environment
// variable ASCOPS_SIMD names if they are narrower.
const Chip& HostChip();

// The processor that runs the dtypes which the AI Core lacks.
Chip AiCpuOf(const Chip& chip);

}  // namespace ascops
