// Looks for the cheapest tile, given a size limit for each axis and a way to price a choice.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "op_kernel/tile/walk.h"

namespace ascops {

using TileSizes = std::array<int64_t, kMostTileAxes>;
constexpr double kImpossible = std::numeric_limits<double>::infinity();

// A method found no tile that fits the chip.
struct NoFit : std::logic_error {
  using std::logic_error::logic_error;
};

constexpr int64_t kLongestTileSide = 1 << 16;

template <typename Trial>
class TileSearch {
 public:
  // `price` makes `trial` the tiling of some sizes, and returns its cycles or kImpossible. Whatever
  // else chooses the tiling, such as a method, belongs in the trial too.
  TileSearch(Trial& trial, std::function<double(const TileSizes&)> price)
      : trial_(trial), price_(std::move(price)) {}

  // Sizes up to `limit` are tried, and those that cut `length` evenly are preferred.
  void AddAxis(int64_t length, int64_t limit) {
    lengths_[rank_] = length;
    limits_[rank_++] = std::clamp<int64_t>(limit, 1, kLongestTileSide);
  }

  const TileSizes& limits() const { return limits_; }
  const Trial& best() const { return best_; }
  double best_cycles() const { return best_cycles_; }

  double Try(const TileSizes& sizes) {
    const double cycles = price_(sizes);
    if (cycles < best_cycles_) {
      best_cycles_ = cycles;
      best_sizes_ = sizes;
      best_ = trial_;
    }
    return cycles;
  }

  // Keeps doubling whichever axis pays most. Returns false if the start is impossible.
  bool Grow(TileSizes sizes) {
    double cycles = Try(sizes);
    if (cycles == kImpossible) return false;
    while (cycles != kImpossible) {
      const TileSizes from = sizes;
      const double before = std::exchange(cycles, kImpossible);
      for (uint32_t i = 0; i < rank_; ++i) {
        if (from[i] == limits_[i]) continue;
        TileSizes grown = from;
        grown[i] = std::min(2 * from[i], limits_[i]);
        const double price = Try(grown);
        if (price >= cycles) continue;
        cycles = price;
        sizes = grown;
      }
      if (cycles > 1.25 * before) break;
    }
    return true;
  }

  // Powers of two leave the last tile short and the cores uneven, so the neighbours are tried too.
  // With `trades`, one axis may also grow at the cost of another.
  void Refine(bool trades = false) {
    trial_ = best_;
    for (int round = 0; round < 3; ++round) {
      const double before = best_cycles_;
      for (uint32_t i = 0; i < rank_; ++i) RefineAxis(i);
      for (uint32_t i = 0; i < rank_ && trades; ++i) {
        for (uint32_t j = 0; j < rank_; ++j) Trade(i, j);
      }
      if (best_cycles_ > 0.99 * before) return;
    }
  }

 private:
  void Trade(uint32_t grown, uint32_t shrunk) {
    const TileSizes from = best_sizes_;
    if (grown == shrunk || from[grown] == limits_[grown] || from[shrunk] == 1) return;
    const int64_t tiles = CeilDiv(lengths_[grown], from[grown]);
    for (const int64_t wanted :
         {2 * from[grown], CeilDiv(lengths_[grown], std::max<int64_t>(tiles * 2 / 3, 1)),
          limits_[grown]}) {
      TileSizes sizes = from;
      sizes[grown] = std::min(wanted, limits_[grown]);
      sizes[shrunk] = from[shrunk] * from[grown] / sizes[grown];
      if (sizes[shrunk] > 0 && sizes[grown] > from[grown]) Try(sizes);
    }
  }

  void RefineAxis(uint32_t axis) {
    TileSizes sizes = best_sizes_;
    const int64_t size = sizes[axis];
    const int64_t length = lengths_[axis];
    for (const int64_t eighths : {5, 6, 7, 8, 10, 12, 14}) {
      const int64_t scaled = std::max<int64_t>(size * eighths / 8, 1);
      const int64_t even = CeilDiv(length, std::max<int64_t>(CeilDiv(length, scaled), 1));
      for (const int64_t wanted : {scaled, even}) {
        const int64_t previous =
            std::exchange(sizes[axis], std::clamp<int64_t>(wanted, 1, limits_[axis]));
        if (sizes[axis] != size && sizes[axis] != previous) Try(sizes);
      }
    }
  }

  Trial& trial_;
  std::function<double(const TileSizes&)> price_;
  Trial best_{};
  uint32_t rank_ = 0;
  TileSizes lengths_{};
  TileSizes limits_{};
  TileSizes best_sizes_{};
  double best_cycles_ = kImpossible;
};

// A bar stands where the tile's rows begin.
template <typename Map>
std::string DescribeTiles(const TiledAxis<Map>* axes, const TileShape& shape, int64_t tiles) {
  std::ostringstream text;
  const auto list = [&](const char* label, auto value) {
    text << label << " [";
    for (uint32_t i = 0; i < shape.rank; ++i) {
      text << (i == 0 ? "" : (i == shape.split ? " | " : ", ")) << value(axes[i]);
    }
    text << ']';
  };
  list("source", [](const auto& axis) { return axis.map.src_size; });
  list(" -> output", [](const auto& axis) { return axis.map.dst_size; });
  text << '\n' << tiles << ' ';
  list("tiles of", [](const auto& axis) { return axis.tile; });
  list(", from chunks of", [](const auto& axis) { return axis.chunk; });
  return text.str();
}

}  // namespace ascops
