#include "op_api/max_pool_indices.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "op_api/backend.h"

namespace ascops {
namespace {

// Tables for this many windows of a plane at a time stay in L1.
constexpr int64_t kWindowsAtOnce = 512;
constexpr int64_t kLeastIndicesPerShare = 1 << 14;

struct Place {
  Range cells[3];  // The window's cells that exist, along D, H and W.
  int64_t offset;  // Of its index within a plane of the index tensor.
};

Place Locate(const MaxPoolProblem& problem, int64_t window) {
  Place place{};
  for (size_t axis = kMaxPoolAxes; axis-- > 2; window /= problem.maps[axis].src_size) {
    const MaxMap& map = problem.maps[axis];
    Range cells = map.Cells(window % map.src_size);
    if (cells.begin < 0) cells.begin += CeilDiv(-cells.begin, map.dilation) * map.dilation;
    place.cells[axis - 2] = cells.Within({0, map.dst_size});
    place.offset += window % map.src_size * problem.indices.strides[axis];
  }
  return place;
}

bool Holds(const MaxPoolProblem& problem, const Place& place, int64_t index) {
  // Dilation can leave a window only padding. It has no maximum, and the kernels pass over it.
  const auto empty = [](const Range& cells) { return cells.empty(); };
  if (std::any_of(place.cells, place.cells + 3, empty)) return true;
  for (size_t axis = 2; axis < kMaxPoolAxes; ++axis) {
    const MaxMap& map = problem.maps[axis];
    const Range& cells = place.cells[axis - 2];
    const int64_t cell = index / map.index_step;
    if (index < 0 || cell < cells.begin || cell >= cells.end) return false;
    if ((cell - cells.begin) % map.dilation != 0) return false;
    index %= map.index_step;
  }
  return true;
}

// The same test without division. For r and n below 2^32, the low 64 bits of r * ceil(2^64 / n)
// rise with r mod n (Lemire, Kaser and Kurz, 2019), so r mod n < k is one multiplication.
struct QuickWindow {
  int64_t offset;
  int64_t first;
  uint64_t span;
  uint64_t most_in_slice;
  uint64_t most_in_row;
};

uint64_t Reciprocal(int64_t n) { return UINT64_MAX / n + 1; }
uint64_t Threshold(int64_t kept, int64_t n) {
  return kept >= n ? UINT64_MAX : kept * Reciprocal(n) - 1;
}

template <typename Index>
class IndexCheck {
 public:
  IndexCheck(const MaxPoolProblem& problem, const Index* indices)
      : problem_(problem),
        indices_(indices),
        slice_(problem.maps[2].index_step),
        row_(problem.maps[3].index_step) {}

  // False means only that the exact test must decide.
  bool QuicklyPasses(Range planes, Range windows) const {
    std::vector<QuickWindow> table;
    for (int64_t first = windows.begin; first < windows.end; first += kWindowsAtOnce) {
      table.clear();
      for (int64_t i = first; i < std::min(first + kWindowsAtOnce, windows.end); ++i) {
        table.push_back(Quicken(Locate(problem_, i)));
      }
      if (!Passes(planes, table)) return false;
    }
    return true;
  }

  void CheckExactly(int64_t planes, int64_t windows) const {
    for (int64_t window = 0; window < windows; ++window) {
      const Place place = Locate(problem_, window);
      for (int64_t plane = 0; plane < planes; ++plane) {
        const int64_t index = Plane(plane)[place.offset];
        if (Holds(problem_, place, index)) continue;
        const auto bounds = [&](int i) {
          return Sizes{place.cells[i].begin, place.cells[i].end - 1};
        };
        Fail(ACLNN_ERR_PARAM_INVALID, "indices holds ", index, " for window ", window, " of plane ",
             plane, "; it must be a cell of that window, which has depths ", bounds(0), ", rows ",
             bounds(1), " and columns ", bounds(2));
      }
    }
  }

 private:
  const Index* Plane(int64_t plane) const {
    const Layout& layout = problem_.indices;
    if (layout.sizes[0] == 1) return indices_ + plane * layout.strides[1];
    return indices_ + plane / layout.sizes[1] * layout.strides[0] +
           plane % layout.sizes[1] * layout.strides[1];
  }

  QuickWindow Quicken(const Place& place) const {
    const auto& [d, h, w] = place.cells;
    const int64_t in_slice = (h.size() - 1) * row_ + w.size();
    return {place.offset, d.begin * slice_ + h.begin * row_ + w.begin,
            static_cast<uint64_t>((d.size() - 1) * slice_ + in_slice), Threshold(in_slice, slice_),
            Threshold(w.size(), row_)};
  }

  bool Passes(Range planes, const std::vector<QuickWindow>& table) const {
    const uint64_t per_slice = Reciprocal(slice_);
    const uint64_t per_row = Reciprocal(row_);
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      const Index* indices = Plane(plane);
      for (const QuickWindow& window : table) {
        const uint64_t cell = static_cast<uint64_t>(indices[window.offset]) - window.first;
        if (cell >= window.span || cell * per_row > window.most_in_row ||
            cell * per_slice > window.most_in_slice) {
          return false;
        }
      }
    }
    return true;
  }

  const MaxPoolProblem& problem_;
  const Index* indices_;
  int64_t slice_;
  int64_t row_;
};

template <typename Index>
void CheckIndicesAs(const MaxPoolProblem& problem, const Index* indices) {
  const Sizes& sizes = problem.indices.sizes;
  const int64_t planes = sizes[0] * sizes[1];
  const int64_t windows = sizes[2] * sizes[3] * sizes[4];
  const IndexCheck<Index> check(problem, indices);
  const auto dilated = [](const MaxMap& map) { return map.dilation > 1; };
  const MaxMap& depth = problem.maps[2];
  std::atomic<bool> passes = depth.dst_size * depth.index_step <= UINT32_MAX &&
                             std::none_of(problem.maps.begin(), problem.maps.end(), dilated);
  const int64_t shares = std::clamp<int64_t>(planes * windows / kLeastIndicesPerShare, 1, 16);
  // Each share builds its own tables, so the longer side is the one to cut.
  const bool by_window = windows > planes;
  backend::ForEachOnHost(passes ? shares : 0, [&](int64_t share) {
    if (!check.QuicklyPasses(by_window ? Range{0, planes} : ShareOf(planes, share, shares),
                             by_window ? ShareOf(windows, share, shares) : Range{0, windows})) {
      passes = false;
    }
  });
  if (!passes) check.CheckExactly(planes, windows);
}

}  // namespace

void CheckIndices(const MaxPoolProblem& problem, const void* indices) {
  if (problem.indices.Count() == 0 || problem.out.Count() == 0) return;
  if (problem.indices.dtype == Dtype::kInt64) {
    CheckIndicesAs(problem, static_cast<const int64_t*>(indices));
  } else {
    CheckIndicesAs(problem, static_cast<const int32_t*>(indices));
  }
}

}  // namespace ascops
