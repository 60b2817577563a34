// What planners ask about moving and transposing a tile.
#pragma once

#include <algorithm>
#include <cmath>

#include "hardware/figures.h"
#include "op_host/common/chip.h"
#include "op_kernel/tile/bursts.h"
#include "op_kernel/tile/sweep.h"
#include "op_kernel/tile/walk.h"

namespace ascops {

// Whether a tile's rows are each one stretch of memory, in this tile and in those at the edges.
// `with_gaps` says that the last axis has the same extent in all of them.
template <typename Map>
bool RowsAreContiguous(const TiledAxis<Map>* axes, const TileShape& shape, bool in_source,
                       bool with_gaps = false) {
  int64_t expected = 1;
  bool whole = true;
  for (uint32_t i = shape.rank; i-- > 0;) {
    const TiledAxis<Map>& axis = axes[i];
    const int64_t extent = shape.extents[i];
    if (!shape.InRow(i) || extent <= 1) continue;
    if (!whole || (in_source ? axis.src_stride : axis.dst_stride) != expected) return false;
    expected *= extent;
    if (with_gaps && i + 1 == shape.rank) continue;
    whole = axis.tile == axis.map.dst_size && (!in_source || extent == axis.map.src_size);
  }
  return true;
}

inline double SumCycles(const RowSum& sum, const Chip& chip, bool narrow_copy) {
  const CoreCosts& costs = *chip.costs;
  const double rows = sum.Rows();
  const double vectors = std::ceil(sum.run / costs.lanes / (narrow_copy ? 2 : 1));
  if (!chip.regbase) {
    if (sum.IsAcrossLanes()) {
      return costs.instruction * std::ceil(rows / kMostRepeats) + rows * costs.across_lanes;
    }
    const Sweep sweep(sum);
    return costs.instruction * sweep.instructions + sweep.repeat_cycles * costs.load;
  }
  const double calls = costs.instruction * sum.loops[0].count;
  if (sum.IsAcrossLanes() && sum.taps > kMostTapsOneByOne) {
    return calls +
           rows * (costs.row + costs.across_lanes + std::ceil(sum.taps / costs.lanes) * costs.load);
  }
  const double loads = sum.accumulate ? 2 : sum.taps;
  const double partial =
      sum.run % static_cast<uint32_t>(costs.lanes) != 0 ? costs.partial_store : 0;
  return calls + rows * (costs.row + sum.width * partial +
                         vectors * (loads * costs.load + sum.width * costs.store));
}

inline double TransposePasses(const TileShape& shape) {
  const uint32_t row_groups = CeilDiv(shape.Rows(), kTransposeRows);
  const uint32_t column_groups = CeilDiv(shape.Columns(), kBlockFloats);
  return std::min(row_groups, column_groups) *
         CeilDiv(std::max(row_groups, column_groups), kMostRepeats);
}

inline double TransposeCycles(const TileShape& shape, const CoreCosts& costs) {
  return costs.instruction * TransposePasses(shape) + costs.transpose *
                                                          CeilDiv(shape.Rows(), kTransposeRows) *
                                                          CeilDiv(shape.Columns(), kBlockFloats);
}

// On a chip, for each of several bursts that start `pitch` bytes apart.
inline double BurstCycles(int64_t bytes, int64_t pitch, const CoreCosts& costs, bool load) {
  const double each = std::max(static_cast<double>(bytes) / costs.bytes_per_cycle, costs.burst);
  return each + (load && pitch != bytes && pitch % hardware::kEvenPitchBytes != 0
                     ? std::min(each, costs.gap)
                     : 0);
}

struct CopyCost {
  double cycles = 0;
  bool in_place = false;  // The host uses the tile where it is in GM.
  double instructions = 0;
};

inline CopyCost PriceCopy(const TileShape& shape, const int64_t* strides, uint32_t element_bytes,
                          const Chip& chip, bool load, bool may_alias = true) {
  if (shape.Elements() == 0) return {};
  const CoreCosts& costs = *chip.costs;
  const TileBursts bursts(shape, strides, element_bytes);
  const double count = bursts.along().count;
  if (!chip.is_host) {
    const double each = BurstCycles(bursts.bytes(), bursts.along().global_step, costs, load);
    return {bursts.Passes() * std::max(costs.copy, count * each), false,
            static_cast<double>(bursts.Passes())};
  }
  constexpr double kStagedBytesPerCycle = 16;
  constexpr double kCacheLine = 64;
  const double transfer = bursts.bytes() / costs.bytes_per_cycle;
  const bool in_place = may_alias && count == 1 && bursts.Passes() == 1;
  const auto gap = static_cast<double>(bursts.along().global_step - bursts.bytes());
  const double staging = in_place ? 0 : costs.burst + bursts.bytes() / kStagedBytesPerCycle;
  const double jump = costs.gap * std::min(1.0, gap / (2 * kCacheLine));
  return {bursts.Passes() * (costs.copy + costs.gap + count * (transfer + staging + jump)),
          in_place, static_cast<double>(bursts.Passes())};
}

// An inner tile along the axes that have many; along the others, edges are the rule.
template <typename Map>
TileWalk<Map> MiddleTile(const TiledAxis<Map>* axes, uint32_t rank) {
  int64_t middle = 0;
  for (uint32_t i = 0; i < rank; ++i) {
    const int64_t tiles = CeilDiv<int64_t>(axes[i].map.dst_size, axes[i].tile);
    middle = middle * tiles + (tiles > 4 ? tiles / 2 : 0);
  }
  return TileWalk<Map>(axes, rank, middle);
}

// The number of chunks in an average tile.
template <typename Map>
double ChunksPerTile(const TiledAxis<Map>* axes, uint32_t rank, const TileWalk<Map>& middle) {
  double chunks = 1;
  for (uint32_t i = 0; i < rank; ++i) {
    const TiledAxis<Map>& axis = axes[i];
    const auto tiles = static_cast<double>(CeilDiv<int64_t>(axis.map.dst_size, axis.tile));
    const auto here = CeilDiv<int64_t>(axis.map.Sources(middle.dst(i)).size(), axis.chunk);
    chunks *= std::max({1.0, static_cast<double>(here),
                        static_cast<double>(axis.map.src_size) / axis.chunk / tiles});
  }
  return chunks;
}

// How often the average source is read, where neighbouring tiles share some.
template <typename Map>
double SourceReads(const TiledAxis<Map>* axes, uint32_t rank) {
  double reads = 1;
  for (uint32_t i = 0; i < rank; ++i) {
    const Map& map = axes[i].map;
    const int64_t size = axes[i].tile;
    const int64_t tiles = CeilDiv(map.dst_size, size);
    if (tiles == 1 || map.src_size == 0) continue;
    const int64_t samples = std::min<int64_t>(tiles, 8);
    double sources = 0;
    for (int64_t tile = (tiles - samples) / 2, end = tile + samples; tile < end; ++tile) {
      sources += static_cast<double>(
          map.Sources({tile * size, std::min((tile + 1) * size, map.dst_size)}).size());
    }
    reads *= std::max(
        1.0, sources * static_cast<double>(tiles) / static_cast<double>(samples * map.src_size));
  }
  return reads;
}

// `excess` is the share of the compulsory bytes that is moved again. A little is worth some time.
inline double TrafficPenalty(double excess, const Chip& chip) {
  return chip.is_host ? 1
                      : 1 + 8 * std::clamp(excess - 0.15, 0.0, 0.25) + std::max(excess - 0.4, 0.0);
}

struct TileCycles {
  double vector;
  double memory;
  double chunks;
  double touched_bytes;  // Of local memory.
  double scalar = 0;     // Beyond the usual for each chunk.
};

// A CPU plan cannot depend on the thread count, so it is priced for a middling one.
inline int64_t AtOnce(int64_t cores, const Chip& chip) {
  return chip.is_host ? std::min<int64_t>(cores, 8) : cores;
}

// The cycles that the busiest of `cores` takes.
inline double TotalCycles(const TileCycles& tile, int64_t tiles, int64_t cores, const Chip& chip) {
  const double scalar = tile.scalar + tile.chunks * chip.costs->chunk;
  const auto rounds = static_cast<double>(CeilDiv(tiles, AtOnce(cores, chip)));
  if (chip.is_host) {
    const double spill = std::max(0.0, 1 - chip.costs->cache_bytes / (tile.touched_bytes + 1));
    return rounds * (tile.vector * (1 + 0.5 * spill) + tile.memory * (1 + 0.2 * spill) + scalar);
  }
  // Fewer cores each get more of the bandwidth, up to three times their share.
  const double memory =
      tile.memory * std::max(static_cast<double>(cores) / chip.vector_cores, 1.0 / 3);
  // The pipes overlap, except while the first chunk arrives and the last leaves.
  const double busiest = std::max({tile.vector, memory, scalar});
  const double others = tile.vector + memory + scalar - busiest;
  // The scalar unit's speed is the least certain, so it should not be the busiest pipe.
  const double doubt = std::max(0.0, 1.3 * scalar - std::max(tile.vector, memory));
  // But no core should idle: data that is still in L2 moves at each core's own rate.
  const double idling = 1.3 * (tile.memory - memory);
  const double start =
      static_cast<double>(cores) * hardware::Of(chip.regbase).launch_us_per_core * chip.mhz;
  return start + rounds * (busiest + 0.1 * others + 0.3 * doubt + idling) + others / tile.chunks;
}

// A CPU has no DMA to keep busy meanwhile.
inline uint32_t QueueDepth(const Chip& chip) { return chip.is_host ? 1 : 2; }

inline double LaunchCycles(const Chip& chip) { return (chip.is_host ? 1.0 : 3.0) * chip.mhz; }

inline double LaunchPriceUs(double cycles, const Chip& chip) {
  return (cycles + LaunchCycles(chip)) / chip.mhz;
}

// How many cores are worth starting for this much traffic.
inline int64_t CoresFor(double bytes, const Chip& chip) {
  return static_cast<int64_t>(std::clamp<double>(
      bytes / static_cast<double>(chip.costs->least_bytes), 1, chip.vector_cores));
}

}  // namespace ascops
