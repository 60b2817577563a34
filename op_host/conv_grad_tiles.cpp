#include "op_host/conv_grad_tiles.h"

#include <algorithm>
#include <numeric>
#include <sstream>

#include "op_host/tile_cost.h"

namespace ascops {
namespace {

constexpr int64_t kMostPartialBytes = 8 << 20;
// More taps than this would make the vector unit's sums too long to stay accurate.
constexpr int64_t kMostDepthwiseTaps = 240;

uint32_t QueueDepth(const Chip& chip) { return chip.is_host ? 1 : 2; }

// The size of the even pieces, none over `most`, that cover `length`; a multiple of `unit`.
uint32_t EvenPiece(int64_t length, int64_t most, uint32_t unit = 1) {
  length = std::max<int64_t>(length, 1);
  return RoundUp(CeilDiv(length, CeilDiv(length, most)), unit);
}

uint32_t WholeFractalsIn(uint64_t count) { return count / kFractalRows * kFractalRows; }

// The deepest product that L0A and L0B hold.
uint32_t DepthFor(const CubeTile& tile, Dtype dtype, const Chip& chip) {
  const uint32_t most = chip.l0_bytes / tile.queue_depth / SizeOf(dtype) / std::max(tile.m, tile.n);
  return std::min(WholeFractalsIn(most), chip.is_host ? 128U : 256U);
}

int64_t WindowCount(const ConvShape& shape) {
  return shape.images * shape.axes[0].src_size * shape.axes[1].src_size * shape.axes[2].src_size;
}

// A product of this many terms takes about as long as moving one byte.
int64_t CoresForProducts(const ConvShape& shape, int64_t cores, const Chip& chip) {
  constexpr double kTermsPerByte = 8;
  const double terms =
      static_cast<double>(WindowCount(shape)) * static_cast<double>(shape.Taps() * shape.groups) *
      static_cast<double>(std::max<int64_t>(shape.in_channels * shape.out_channels, 16));
  const int64_t cells =
      shape.images * shape.axes[0].dst_size * shape.axes[1].dst_size * shape.axes[2].dst_size;
  return std::min(cores,
                  CoresFor(terms / kTermsPerByte +
                               4.0 * static_cast<double>(cells * shape.groups * shape.in_channels),
                           chip));
}

template <typename Tiling, typename... Parts>
Launch MakeLaunch(const char* kernel, const Tiling& tiling, int64_t blocks, Parts... description) {
  return {kernel,
          false,
          static_cast<uint32_t>(blocks),
          {},
          std::make_shared<const Tiling>(tiling),
          [=] {
            std::ostringstream text;
            (text << ... << description);
            return text.str();
          }};
}

int64_t LimitParts(int64_t wanted, const ConvShape& shape) {
  const int64_t bytes = shape.Taps() * shape.groups * shape.in_channels * shape.out_channels * 4;
  return std::clamp<int64_t>(wanted, 1, std::max<int64_t>(kMostPartialBytes / bytes, 1));
}

bool IsDepthwise(const ConvShape& shape) {
  return shape.in_channels == 1 && shape.out_channels == 1 && shape.Taps() <= kMostDepthwiseTaps;
}

Launch TileDepthwise(const ConvShape& shape, bool for_weights, const Chip& chip, int64_t& parts) {
  DepthwiseTiling tiling{shape, {}, 0, 1, 1, QueueDepth(chip), for_weights};
  tiling.axes[0] = {
      {shape.images, shape.images, 1, 1, 0}, shape.grad.image, shape.cells.image, 1, 1};
  for (uint32_t i = 0; i < 3; ++i)
    tiling.axes[1 + i] = {shape.axes[i], shape.grad.cell[i], shape.cells.cell[i], 1, 1};
  const int64_t widest = shape.Taps() > 64 ? 32 : (chip.is_host ? 128 : kRepeatFloats);
  tiling.channels = EvenPiece(shape.groups, widest, kTransposeRows);
  TiledAxis<Windows>& h = tiling.axes[2];
  TiledAxis<Windows>& w = tiling.axes[3];
  // A tile's products are one sum, and A2's repeat stride reaches 31 cells.
  for (int64_t cells = 192;; cells = cells * 3 / 4) {
    w.tile =
        EvenPiece(w.map.dst_size,
                  h.map.dst_size == 1 && w.map.stride < 32 ? cells : std::min<int64_t>(cells, 16));
    h.tile = EvenPiece(h.map.dst_size, cells / w.tile);
    w.chunk = std::clamp<int64_t>(w.map.MostSources(w.tile), 1,
                                  std::min<int64_t>(2 * w.tile + 8, kMostRepeats));
    h.chunk = std::clamp<int64_t>(h.map.MostSources(h.tile), 1,
                                  std::max<int64_t>(2 * cells / w.chunk, 1));
    if (tiling.TotalBytes() <= chip.ub_bytes) break;
  }
  for (const auto& axis : tiling.axes)
    tiling.tiles *= CeilDiv<int64_t>(axis.map.dst_size, axis.tile);
  const int64_t slices = CeilDiv<int64_t>(shape.groups, tiling.channels);
  const int64_t cores = CoresForProducts(shape, chip.vector_cores, chip);
  parts = std::min(tiling.tiles, cores / std::gcd(cores, slices));
  if (for_weights) parts = LimitParts(std::max(parts, tiling.tiles / 32), shape);
  tiling.parts = parts;
  return MakeLaunch("conv_backprop_depthwise", tiling, std::min(cores, slices * parts),
                    slices * tiling.tiles, " tiles of ", h.tile, " x ", w.tile, " cells and ",
                    tiling.channels, " channels\nlocal buffers: ", tiling.TotalBytes(), " bytes");
}

}  // namespace

int64_t InputGradientParts(const ConvShape& shape) {
  constexpr int64_t kLongestPart = 16384;
  int64_t terms = shape.out_channels;
  int64_t cells = shape.images * shape.groups * shape.in_channels;
  for (const ConvAxis& axis : shape.axes) {
    terms *= std::min(CeilDiv(axis.taps, axis.stride / std::gcd(axis.stride, axis.dilation)),
                      axis.src_size);
    cells *= axis.dst_size;
  }
  const int64_t most = std::min(shape.out_channels, kMostPartialBytes / 4 / cells);
  return std::max<int64_t>(std::min(CeilDiv(terms, kLongestPart), most), 1);
}

Launch TileInputGradient(const ConvShape& shape, const Chip& chip, int64_t parts) {
  if (IsDepthwise(shape)) return TileDepthwise(shape, false, chip, parts);
  ConvInputTiling tiling{};
  tiling.shape = shape;
  int64_t taps[3];  // In the richest phase.
  for (uint32_t i = 0; i < 3; ++i) {
    const ConvAxis& axis = shape.axes[i];
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    tiling.tap_step[i] = axis.stride / common;
    tiling.window_step[i] = axis.dilation / common;
    taps[i] = CeilDiv(axis.taps, tiling.tap_step[i]);
  }
  int64_t cells[2];
  for (uint32_t i = 0; i < 2; ++i) {
    const ConvAxis& axis = shape.axes[1 + i];
    tiling.phases[i] = std::min(axis.stride, axis.dst_size);
    cells[i] = CeilDiv(axis.dst_size, axis.stride);
  }

  CubeTile& tile = tiling.tile;
  tile.queue_depth = QueueDepth(chip);
  tile.n = EvenPiece(shape.in_channels, 128, kFractalRows);
  const uint32_t most_rows =
      std::min(WholeFractalsIn(chip.l0c_bytes / tile.queue_depth / 4 / tile.n), 256U);
  // Taps along W share a load only if the halo, which is multiplied too, is a small part of a row.
  const int64_t halo = (taps[2] - 1) * tiling.window_step[2];
  tiling.tap_chunk[1] = 8 * halo <= std::min<int64_t>(cells[1], most_rows - halo) ? taps[2] : 1;
  tiling.cells[1] = EvenPiece(cells[1], most_rows - tiling.Halo(1));
  const uint32_t pitch = tiling.cells[1] + tiling.Halo(1);
  tiling.cells[0] = EvenPiece(cells[0], most_rows / pitch);
  tile.m = RoundUp(tiling.cells[0] * pitch, kFractalRows);
  tiling.part_channels = CeilDiv(shape.out_channels, parts);
  tile.k = EvenPiece(tiling.part_channels, DepthFor(tile, shape.dtype, chip), kFractalRows);

  // Taps along H share a load as far as they overlap and L1 allows.
  const uint32_t size = SizeOf(shape.dtype);
  const uint32_t room =
      std::min((chip.l1_bytes / tile.queue_depth - tile.BBytes(size)) / tile.k / size, 4096U);
  const int64_t spare_rows =
      (room - tile.m - RoundUp(tiling.Halo(1), kFractalRows) - kFractalRows) / pitch;
  const bool overlap = tiling.window_step[1] <= tiling.cells[0];
  tiling.tap_chunk[0] = overlap ? std::min(taps[1], 1 + spare_rows / tiling.window_step[1]) : 1;
  tile.staged_rows = RoundUp(tile.m + tiling.Halo(0) * pitch + tiling.Halo(1), kFractalRows);

  tiling.tiles = parts * shape.images * shape.axes[0].dst_size * shape.groups *
                 CeilDiv<int64_t>(shape.in_channels, tile.n);
  for (uint32_t i = 0; i < 2; ++i) {
    tiling.cell_tiles[i] = CeilDiv<int64_t>(cells[i], tiling.cells[i]);
    tiling.tiles *= tiling.phases[i] * tiling.cell_tiles[i];
  }
  return MakeLaunch("conv_backprop_input", tiling,
                    CoresForProducts(shape, std::min<int64_t>(tiling.tiles, chip.cube_cores), chip),
                    tiling.tiles, " tiles of ", tiling.cells[0], " x ", tiling.cells[1],
                    " cells, in ", tiling.phases[0], " x ", tiling.phases[1],
                    " phases\nproducts of ", tile.m, " x ", tile.n, " x ", tile.k, ", with ",
                    tile.staged_rows, " rows in L1");
}

Launch TileWeightGradient(const ConvShape& shape, const Chip& chip, int64_t& parts) {
  if (IsDepthwise(shape)) return TileDepthwise(shape, true, chip, parts);
  CubeTile tile{EvenPiece(shape.out_channels, 128, kFractalRows),
                EvenPiece(shape.in_channels, 128, kFractalRows), 0, 0, QueueDepth(chip)};
  tile.k = DepthFor(tile, shape.dtype, chip);
  tile.staged_rows = tile.m;
  const int64_t tiles = shape.Taps() * shape.groups * CeilDiv<int64_t>(shape.out_channels, tile.m) *
                        CeilDiv<int64_t>(shape.in_channels, tile.n);
  // Parts keep the cores busy, and each one's chain of additions short.
  constexpr int64_t kLongestPart = 4096;
  const int64_t cores = CoresForProducts(shape, chip.cube_cores, chip);
  const int64_t windows = WindowCount(shape);
  parts = LimitParts(std::max(CeilDiv(windows, kLongestPart),
                              std::min(CeilDiv(2 * cores, tiles), windows / tile.k)),
                     shape);
  return MakeLaunch("conv_backprop_filter", ConvWeightTiling{shape, tile, parts, parts * tiles},
                    std::min(cores, parts * tiles), parts * tiles, " tiles, in ", parts,
                    " parts\nproducts of ", tile.m, " x ", tile.n, " x ", tile.k);
}

}  // namespace ascops
