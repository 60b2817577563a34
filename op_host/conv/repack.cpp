#include "op_host/conv/repack.h"

#include <numeric>

#include "op_host/conv/prices.h"
#include "op_kernel/tile/bursts.h"

namespace ascops {
namespace {

bool IsSummed(const RepackAxis& axis) { return axis.strides[1] == 0; }

// The result's, from the outermost, after the summed ones. Those that continue one another are one.
std::vector<RepackAxis> AxesOf(const Layout& from, const Layout& to) {
  const bool empty = from.Count() == 0;
  std::vector<RepackAxis> axes;
  for (size_t i = 0; i < from.rank(); ++i) {
    if (from.sizes[i] <= 1) continue;
    const int64_t stride = to.sizes[i] > 1 ? to.strides[i] : 0;
    axes.push_back({from.sizes[i], {empty ? stride : from.strides[i], stride}, 1, {}});
  }
  std::stable_sort(axes.begin(), axes.end(), [](const RepackAxis& a, const RepackAxis& b) {
    return IsSummed(a) != IsSummed(b) ? IsSummed(a) : a.strides[1] > b.strides[1];
  });
  for (size_t i = axes.size(); i-- > 1;) {
    const RepackAxis& inner = axes[i];
    if (axes[i - 1].strides[0] != inner.size * inner.strides[0] ||
        axes[i - 1].strides[1] != inner.size * inner.strides[1])
      continue;
    axes[i].size *= axes[i - 1].size;
    axes.erase(axes.begin() + static_cast<long>(i - 1));
  }
  return axes;
}

class RepackSearch {
 public:
  RepackSearch(const Layout& from, const Layout& to, uint32_t cores, const Chip& chip)
      : cores_(cores),
        chip_(chip),
        search_(trial_, [this](const TileSizes& sizes) { return Price(sizes); }) {
    const std::vector<RepackAxis> axes = AxesOf(from, to);
    std::copy(axes.begin(), axes.end(), trial_.axes);
    trial_.rank = axes.size();
    trial_.terms = from.Count() / to.Count();
    trial_.dtypes[0] = from.dtype;
    trial_.dtypes[1] = to.dtype;
    for (const RepackAxis& axis : axes) search_.AddAxis(axis.size, IsSummed(axis) ? 1 : axis.size);
    for (const uint32_t side : {0, 1}) {
      std::vector<uint32_t>& order = orders_[side];
      order.resize(axes.size());
      std::iota(order.rbegin(), order.rend(), 0);
      std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
        return IsSummed(axes[a]) != IsSummed(axes[b])
                   ? IsSummed(axes[b])
                   : axes[a].strides[side] < axes[b].strides[side];
      });
    }
  }

  PricedRepack Run() {
    // Half of the chip's cores can use all the bandwidth, and start sooner.
    for (const uint32_t blocks : {cores_, cores_ / 2}) {
      trial_.most_blocks = blocks;
      for (const int64_t elements : {1, 16, 64}) search_.Grow(WithBursts(elements));
      if (cores_ < chip_.vector_cores) break;
    }
    trial_.most_blocks = search_.best().most_blocks;
    search_.Refine();
    return {search_.best(), search_.best().busy_cycles * search_.best().blocks};
  }

 private:
  struct Trial : Repack {
    uint32_t most_blocks;
    double busy_cycles;
  };

  // The smallest tile whose bursts are so long on both sides.
  TileSizes WithBursts(int64_t elements) const {
    TileSizes sizes;
    sizes.fill(1);
    for (const std::vector<uint32_t>& order : orders_) {
      int64_t left = elements;
      for (const uint32_t i : order) {
        sizes[i] = std::max(sizes[i], std::min(left, search_.limits()[i]));
        left = CeilDiv(left, search_.limits()[i]);
      }
    }
    return sizes;
  }

  double Price(const TileSizes& sizes) {
    double volume = std::max(trial_.terms, 1U);
    trial_.tiles = 1;
    for (uint32_t i = 0; i < trial_.rank; ++i) {
      RepackAxis& axis = trial_.axes[i];
      axis.tile = IsSummed(axis) ? axis.size : sizes[i];
      trial_.tiles *= CeilDiv<int64_t>(axis.size, axis.tile);
      volume *= Real(sizes[i]);
    }
    if (volume > chip_.ub_bytes / 12.0) return kImpossible;
    trial_.blocks = std::min<int64_t>(trial_.most_blocks, trial_.tiles);
    const Core core(chip_, trial_.blocks * chip_.vector_cores / cores_);
    double memory = 0;
    double scalar = 500 + 60 * trial_.rank;
    for (const uint32_t side : {0, 1}) {
      const auto [cycles, instructions] = LayOut(side, core);
      if (side == 0 && trial_.terms == 0) continue;
      memory += std::max(cycles, instructions * chip_.costs->copy);
      scalar += 50 * instructions;
    }
    ChooseReordering();
    if (trial_.TotalBytes() > chip_.ub_bytes) return kImpossible;
    const double repeats = Real(trial_.elements[1]) / kRepeatFloats;
    const bool gathers = trial_.reordering == Reordering::kGather;
    const double gathering = gathers ? hardware::Of(chip_.regbase).gather_cycles : 0;
    const double vector =
        repeats * (gathering + 2) + 3.0 * trial_.terms * trial_.elements[0] / kRepeatFloats;
    const double table = gathers ? 600 + (4 * repeats + 200) * trial_.rank : 0;
    if (trial_.reordering == Reordering::kTranspose)
      scalar += kPassCycles * TransposePasses(trial_);
    const double busiest = std::max({memory, vector, scalar});
    const double others = memory + vector + scalar - busiest;
    trial_.busy_cycles =
        Real(CeilDiv<int64_t>(trial_.tiles, trial_.blocks)) * (busiest + 0.1 * others);
    return core.LaunchMicroseconds() * chip_.mhz + others / 2 + table + trial_.busy_cycles;
  }

  static constexpr double kPassCycles = 190;  // Of scalar work, for each TransDataTo5HD.

  static double TransposePasses(const Repack& plan) {
    const TileShape matrix = {{plan.rows, plan.columns}, 2, 1, kTransposeRows, false};
    return ascops::TransposePasses(matrix) * Real(plan.elements[1] / matrix.Elements());
  }

  void ChooseReordering() {
    const RepackAxis* first = trial_.axes;
    const RepackAxis* end = first + trial_.rank;
    const auto moves = [](const RepackAxis& axis) {
      return !IsSummed(axis) && axis.local[0] != axis.local[1];
    };
    const bool reorders = trial_.terms > 0 && std::any_of(first, end, moves);
    trial_.reordering = reorders ? Reordering::kGather : Reordering::kNone;
    if (!reorders || trial_.terms > 1) return;
    Repack plan = trial_;
    plan.rows = plan.columns = 0;
    for (const RepackAxis* axis = first; axis != end; ++axis) {
      if (axis->local[0] == 1) plan.rows = axis->local[1];
      if (axis->local[1] == 1) plan.columns = axis->local[0];
    }
    const uint32_t matrix = uint32_t{plan.rows} * plan.columns;
    if (matrix == 0 || (plan.rows | plan.columns) % kTransposeRows != 0) return;
    // Each axis must count columns, rows or whole matrices, and together they must stay inside one.
    uint32_t last_column = 0;
    uint32_t last_row = 0;
    for (const RepackAxis* axis = first; axis != end; ++axis) {
      const uint32_t from = axis->local[0];
      const uint32_t to = axis->local[1];
      if (to == from * plan.rows) {
        last_column += (axis->tile - 1) * from;
      } else if (from == to * plan.columns) {
        last_row += (axis->tile - 1) * to;
      } else if (from != to || from % matrix != 0) {
        return;
      }
    }
    plan.elements[0] = plan.elements[1] = CeilDiv(plan.elements[1], matrix) * matrix;
    const double gathering =
        hardware::Of(chip_.regbase).gather_cycles * plan.elements[1] / kRepeatFloats;
    if (last_column >= plan.columns || last_row >= plan.rows ||
        kPassCycles * TransposePasses(plan) > gathering)
      return;
    plan.reordering = Reordering::kTranspose;
    static_cast<Repack&>(trial_) = plan;
  }

  // Places a tile in the UB in the order that it has in GM, each burst on a block. Returns the
  // cycles and the instructions to move it.
  std::pair<double, double> LayOut(uint32_t side, const Core& core) {
    const int64_t size = SizeOf(trial_.dtypes[side]);
    RepackMove& move = trial_.moves[side] = {};
    int64_t burst = 1;
    int64_t elements = 1;
    int64_t bursts = 1;
    const RepackAxis* along = nullptr;
    bool packed = true;
    bool padded = false;
    trial_.elements[side] = 0;
    for (const uint32_t i : orders_[side]) {
      RepackAxis& axis = trial_.axes[i];
      const int64_t stride = axis.strides[side];
      axis.local[side] = 0;
      if (axis.tile == 1 || (stride == 0 && !(side == 0 && IsSummed(axis)))) continue;
      if (packed && stride == burst && !IsSummed(axis)) {
        move.burst |= 1U << i;
        axis.local[side] = burst;
        elements = burst *= axis.tile;
        packed = axis.tile == axis.size;
        continue;
      }
      packed = false;
      if (!std::exchange(padded, true)) elements = RoundUp(elements, kBlockBytes / size);
      if (IsSummed(axis) && trial_.elements[side] == 0) trial_.elements[side] = elements;
      axis.local[side] = elements;
      elements *= axis.tile;
      bursts *= axis.tile;
      move.loops |= 1U << i;
      if (axis.tile <= kMostBursts && stride >= burst && stride <= UINT32_MAX / size &&
          (along == nullptr || axis.tile > along->tile)) {
        along = &axis;
        move.along = 1U << i;
      }
    }
    move.loops ^= move.along;
    if (trial_.elements[side] == 0) trial_.elements[side] = RoundUp(elements, kBlockBytes / size);
    const int64_t pitch = along != nullptr ? along->strides[side] * size : 0;
    return {core.Move(Real(bursts), burst * size, pitch == burst * size ? 0 : pitch, side == 0),
            Real(bursts) / (along != nullptr ? along->tile : 1)};
  }

  const uint32_t cores_;
  const Chip& chip_;
  std::vector<uint32_t> orders_[2];  // From the innermost.
  Trial trial_{};
  TileSearch<Trial> search_;
};

}  // namespace

bool CanRepack(const Layout& from, const Layout& to, const Chip& chip) {
  constexpr int64_t kMostTerms = 64;
  return !chip.is_host && from.Count() / to.Count() <= kMostTerms &&
         AxesOf(from, to).size() <= kMostRepackAxes;
}

PricedRepack TileRepack(const Layout& from, const Layout& to, uint32_t cores, const Chip& chip) {
  return RepackSearch(from, to, cores, chip).Run();
}

std::string Describe(const Repack& plan) {
  Sizes sizes;
  Sizes tile;
  for (uint32_t i = 0; i < plan.rank; ++i) {
    sizes.push_back(plan.axes[i].size);
    tile.push_back(plan.axes[i].tile);
  }
  return Text(plan.terms == 0 ? "zeros " : (plan.terms == 1 ? "copy " : "sum "), sizes, ": ",
              plan.tiles, " tiles of ", tile,
              plan.reordering == Reordering::kTranspose ? ", transpose" : "",
              ", cores: ", plan.blocks);
}

}  // namespace ascops
