#include "op_host/pool/max_pool_indices.h"

#include <algorithm>
#include <atomic>

#include "op_kernel/common/scalar_types.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__SANITIZE_THREAD__)
#define ASCOPS_WIDE_VECTORS \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define ASCOPS_WIDE_VECTORS
#endif

namespace ascops::maxpool {
namespace {

constexpr int64_t kBatch = 1024;  // A table of this many windows stays in L1.
constexpr int64_t kLeastIndicesPerShare = 1 << 14;

// What an index grows by from one tap to the next along an axis. No window has a second tap if that
// would leave the plane.
int64_t TapStep(const MaxPoolWindows& pool, uint32_t axis) {
  const PoolAxis& along = pool.axes[axis];
  return std::min(along.dilation, along.cells) * IndexStep(pool.axes.data(), axis);
}

// A window's first tap inside the input, as an index, and how many it has there.
struct Taps {
  int64_t first;
  int64_t count;
};

Taps TapsOf(const MaxPoolWindows& pool, uint32_t axis, int64_t window) {
  const PoolAxis& along = pool.axes[axis];
  const Range cells = along.CellsInside(window);
  return {cells.begin * IndexStep(pool.axes.data(), axis),
          along.dilation == 1 ? cells.size() : CeilDiv(cells.size(), along.dilation)};
}

// Finds the first index that is no tap of its window, and refuses it.
template <typename Index>
void CheckExactly(const MaxPoolWindows& pool, const Index* indices) {
  const Sizes& sizes = pool.indices.sizes;
  const int64_t windows = sizes[kDepth] * sizes[kHeight] * sizes[kWidth];
  for (int64_t number = 0; number < pool.indices.Count(); ++number) {
    int64_t at[kPoolAxes];
    int64_t rest = number;
    int64_t offset = 0;
    for (const uint32_t axis : {kWidth, kHeight, kDepth, kOtherPlanes, kPlanes})
      offset += (at[axis] = TakeDigit(rest, sizes[axis])) * pool.indices.strides[axis];
    bool inside = (rest = indices[offset]) >= 0;
    for (const uint32_t axis : {kWidth, kHeight, kDepth}) {
      const Range cells = pool.axes[axis].CellsInside(at[axis]);
      const int64_t cell = TakeDigit(rest, pool.axes[axis].cells);
      inside = inside && cell >= cells.begin && cell < cells.end &&
               (cell - cells.begin) % pool.axes[axis].dilation == 0;
    }
    if (inside && rest == 0) continue;
    const auto bounds = [&](uint32_t axis) {
      const Range cells = pool.axes[axis].CellsInside(at[axis]);
      return Sizes{cells.begin, cells.end - 1};
    };
    Require(false, "indices holds ", indices[offset], " for window ", number % windows,
            " of plane ", number / windows, "; it must be a cell of that window, which has depths ",
            bounds(kDepth), ", rows ", bounds(kHeight), " and columns ", bounds(kWidth));
  }
}

// The windows of some indices that follow one another in memory.
struct Table {
  uint32_t first[kBatch];
  int32_t last_tap[kSpatialAxes][kBatch];

  void Repeat(int64_t listed, int64_t wanted) {
    for (; listed < wanted; listed *= 2) {
      const int64_t count = std::min(listed, wanted - listed);
      std::copy_n(first, count, first + listed);
      for (int32_t* taps : last_tap) std::copy_n(taps, count, taps + listed);
    }
  }
};

// The same test for planes below 2^31 cells, in a form that the compiler vectorises: an index, less
// its window's first, is counted off in taps along D, H and W, and nothing may be left. Real must
// divide numbers up to `reach` exactly. kDilated is about W.
template <typename Real, bool kDeep, bool kDilated, typename Index>
ASCOPS_WIDE_VECTORS bool AllAreTaps(const Table& table, const int32_t* tap_steps, uint32_t reach,
                                    uint32_t shift, const Index* indices, int64_t count,
                                    int64_t stride) {
  const int32_t steps[] = {tap_steps[0], tap_steps[1], tap_steps[2]};
  const Real inverses[] = {Real{1} / steps[0], Real{1} / steps[1], Real{1} / steps[2]};
  int32_t misses = 0;
  std::make_unsigned_t<Index> bits = 0;
  ForEachStrided(count, stride, [&](int64_t i, int64_t at) {
    auto rest = static_cast<int32_t>(
        std::min(static_cast<uint32_t>(indices[at]) - shift - table.first[i], reach));
    const auto count_off = [&](uint32_t axis) {
      const auto taps =
          static_cast<int32_t>((static_cast<Real>(rest) + Real{0.5}) * inverses[axis]);
      misses |= table.last_tap[axis][i] - taps;
      rest -= taps * steps[axis];
    };
    if (kDeep) count_off(kDepth);
    count_off(kHeight);
    if (kDilated) count_off(kWidth);
    misses |= kDilated ? -rest : table.last_tap[kWidth][i] - rest;
    bits |= indices[at];
  });
  return misses >= 0 && bits <= INT32_MAX;
}

// Sees the indices as rows, each of them along W and kOtherPlanes. A table of some rows serves the
// same rows of every plane.
template <typename Index>
class QuickCheck {
 public:
  QuickCheck(const MaxPoolWindows& pool, const Index* indices)
      : pool_(pool), indices_(indices), sizes_(pool.indices.sizes), strides_(pool.indices.strides) {
    others_ = Adjoins(kWidth, kOtherPlanes) ? sizes_[kOtherPlanes] : 1;
    stride_ = strides_[others_ > 1 ? kOtherPlanes : kWidth];
    row_length_ = sizes_[kWidth] * others_;
    plane_rows_ = sizes_[kDepth] * sizes_[kHeight];
    const auto follows = [&](uint32_t axis, int64_t rows) {
      return sizes_[axis] == 1 || strides_[axis] == rows * row_length_ * stride_;
    };
    const bool rows_follow = follows(kHeight, 1) && follows(kDepth, sizes_[kHeight]);
    rows_at_once_ = rows_follow ? std::max<int64_t>(kBatch / row_length_, 1) : 1;
    // Several tiny planes count as one.
    const int64_t planes = std::min(rows_at_once_ / plane_rows_, sizes_[kPlanes]);
    planes_at_once_ = follows(kPlanes, plane_rows_) ? std::max<int64_t>(planes, 1) : 1;
    for (uint32_t i = 0; i < kSpatialAxes; ++i) {
      const PoolAxis& axis = pool.axes[i];
      tap_steps_[i] = TapStep(pool, i);
      reach_ += (std::min(axis.even.span, axis.cells) - 1) * IndexStep(pool.axes.data(), i);
    }
  }

  int64_t Rows() const { return plane_rows_ * planes_at_once_; }
  int64_t Groups() const { return CeilDiv(sizes_[kPlanes], planes_at_once_); }

  bool Passes(Range rows, Range groups) const {
    Table columns, table;
    // What the two tables were listed for. Away from the padding, others are only shifted.
    Range listed_columns = {};
    Range listed_rows = {};
    for (int64_t left = 0; left < row_length_; left += kBatch) {
      const int64_t width = std::min(kBatch, row_length_ - left);
      if (!AreAlike(kWidth, listed_columns, {left, left + width})) {
        ListColumns(columns, left, width);
        listed_columns = {left, left + width};
        listed_rows = {};
      }
      for (int64_t top = rows.begin; top < rows.end; top += rows_at_once_) {
        const int64_t height = std::min(rows_at_once_, rows.end - top);
        if (!AreAlike(kHeight, listed_rows, {top, top + height})) {
          const int64_t listed = std::min(height, plane_rows_);
          for (int64_t i = 0; i < listed; ++i) ListRow(table, i * width, columns, width, top + i);
          table.Repeat(listed * width, height * width);
          listed_rows = {top, top + height};
        }
        const auto shift = static_cast<uint32_t>(
            (left - listed_columns.begin) * pool_.axes[kWidth].even.stride +
            (top - listed_rows.begin) * pool_.axes[kHeight].even.stride * pool_.axes[kWidth].cells);
        for (int64_t group = groups.begin; group < groups.end; ++group) {
          const int64_t rows_left = (sizes_[kPlanes] - group * planes_at_once_) * plane_rows_ - top;
          const Index* first = Row(group * planes_at_once_, top) + left * stride_;
          for (int64_t other = 0; other < sizes_[kOtherPlanes] && rows_left > 0; other += others_) {
            if (!Test(table, shift, first + other * strides_[kOtherPlanes],
                      std::min(height, rows_left) * width))
              return false;
          }
        }
      }
    }
    return true;
  }

 private:
  bool Adjoins(uint32_t outer, uint32_t inner) const {
    return sizes_[outer] == 1 || strides_[outer] == sizes_[inner] * strides_[inner];
  }

  // Rows that are counted through several depths or planes lie beyond the axis's windows.
  bool AreAlike(uint32_t axis, Range listed, Range wanted) const {
    const PoolAxis& along = pool_.axes[axis];
    if (wanted.size() > listed.size()) return false;
    if (wanted.begin == listed.begin) return true;
    if (along.adaptive() || (axis == kWidth && others_ > 1)) return false;
    const Range inner = along.even.Inside({0, along.cells}).Within({0, along.windows});
    return listed.Within(inner).size() == listed.size() &&
           wanted.Within(inner).size() == wanted.size();
  }

  const Index* Row(int64_t plane, int64_t row) const {
    const int64_t height = TakeDigit(row, sizes_[kHeight]);
    const int64_t depth = TakeDigit(row, sizes_[kDepth]);
    return indices_ + (plane + row) * strides_[kPlanes] + depth * strides_[kDepth] +
           height * strides_[kHeight];
  }

  ASCOPS_WIDE_VECTORS void ListColumns(Table& columns, int64_t left, int64_t width) const {
    for (int64_t i = 0, window = left / others_; i < width; ++window) {
      const Taps taps = TapsOf(pool_, kWidth, window);
      do {
        columns.first[i] = static_cast<uint32_t>(taps.first);
        columns.last_tap[kWidth][i++] = static_cast<int32_t>(taps.count - 1);
      } while (i < width && left + i < (window + 1) * others_);
    }
  }

  ASCOPS_WIDE_VECTORS void ListRow(Table& table, int64_t at, const Table& columns, int64_t width,
                                   int64_t row) const {
    const Taps height = TapsOf(pool_, kHeight, TakeDigit(row, sizes_[kHeight]));
    const Taps depth = TapsOf(pool_, kDepth, TakeDigit(row, sizes_[kDepth]));
    for (int64_t i = 0; i < width; ++i) {
      table.first[at + i] = columns.first[i] + static_cast<uint32_t>(depth.first + height.first);
      table.last_tap[kDepth][at + i] = static_cast<int32_t>(depth.count - 1);
      table.last_tap[kHeight][at + i] = static_cast<int32_t>(height.count - 1);
      table.last_tap[kWidth][at + i] = columns.last_tap[kWidth][i];
    }
  }

  bool Test(const Table& table, uint32_t shift, const Index* first, int64_t count) const {
    const auto test = reach_ >= kExactInTables       ? AllAreTaps<double, true, true, Index>
                      : tap_steps_[kWidth] > 1       ? AllAreTaps<float, true, true, Index>
                      : pool_.axes[kDepth].cells > 1 ? AllAreTaps<float, true, false, Index>
                                                     : AllAreTaps<float, false, false, Index>;
    return test(table, tap_steps_, reach_, shift, first, count, stride_);
  }

  const MaxPoolWindows& pool_;
  const Index* indices_;
  const Sizes& sizes_;
  const Sizes& strides_;
  int64_t others_;  // Positions along kOtherPlanes in a row.
  int64_t stride_;  // Along a row.
  int64_t row_length_;
  int64_t plane_rows_;
  int64_t rows_at_once_;
  int64_t planes_at_once_;  // A group of planes.
  int32_t tap_steps_[kSpatialAxes];
  uint32_t reach_ = 1;  // No tap's index is this far beyond its window's first.
};

template <typename Index>
void CheckIndicesAs(const MaxPoolWindows& pool, const Index* indices, ForEach for_each) {
  if (pool.PlaneCells() > INT32_MAX) return CheckExactly(pool, indices);
  const QuickCheck<Index> check(pool, indices);
  const int64_t shares = std::clamp<int64_t>(pool.indices.Count() / kLeastIndicesPerShare, 1, 8);
  // Each share builds its own tables, so it is better to cut the rows, if there are enough.
  const bool by_rows =
      pool.indices.Count() / check.Groups() >= shares * kBatch && check.Rows() >= shares;
  std::atomic<bool> passes = true;
  for_each(shares, [&](int64_t share) {
    const Range rows = by_rows ? ShareOf(check.Rows(), share, shares) : Range{0, check.Rows()};
    const Range groups =
        by_rows ? Range{0, check.Groups()} : ShareOf(check.Groups(), share, shares);
    if (!groups.empty() && !check.Passes(rows, groups)) passes = false;
  });
  if (!passes) CheckExactly(pool, indices);
}

}  // namespace

void CheckIndices(const MaxPoolWindows& pool, const void* indices, ForEach for_each) {
  if (pool.indices.dtype == Dtype::kInt64) {
    CheckIndicesAs(pool, static_cast<const int64_t*>(indices), for_each);
  } else {
    CheckIndicesAs(pool, static_cast<const int32_t*>(indices), for_each);
  }
}

}  // namespace ascops::maxpool
