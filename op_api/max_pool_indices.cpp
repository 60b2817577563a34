#include "op_api/max_pool_indices.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "op_api/backend.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__SANITIZE_THREAD__)
#define ASCOPS_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define ASCOPS_WIDE_VECTORS
#endif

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

// The same test without division. While r * n fits in a Word, the low bits of r * ceil(2^bits / n)
// rise with r mod n (Lemire, Kaser and Kurz, 2019), so r mod n < k is one multiplication.
template <typename Word>
struct QuickWindows {
  static Word Reciprocal(int64_t n) { return std::numeric_limits<Word>::max() / n + 1; }
  static Word Threshold(int64_t kept, int64_t n) {
    return kept >= n ? ~Word{} : kept * Reciprocal(n) - 1;
  }

  void Set(int64_t i, const Place& place, int64_t slice, int64_t row) {
    const auto& [d, h, w] = place.cells;
    const int64_t in_slice = (h.size() - 1) * row + w.size();
    offset[i] = place.offset;
    first[i] = d.begin * slice + h.begin * row + w.begin;
    most[i] = (d.size() - 1) * slice + in_slice - 1;
    most_in_slice[i] = Threshold(d.size() > 1 ? in_slice : slice, slice);
    most_in_row[i] = Threshold(w.size(), row);
  }

  // Not zero if the index is outside window i.
  template <typename Index>
  Word Misses(int64_t i, Index index) const {
    const Word cell = static_cast<Word>(index) - first[i];
    const Word high = sizeof(Index) > sizeof(Word) ? static_cast<uint64_t>(index) >> 32 : 0;
    return high | Word{cell > most[i]} | Word{cell * per_row > most_in_row[i]} |
           Word{cell * per_slice > most_in_slice[i]};
  }

  Word per_slice;
  Word per_row;
  int64_t offset[kWindowsAtOnce];
  Word first[kWindowsAtOnce];
  Word most[kWindowsAtOnce];
  Word most_in_slice[kWindowsAtOnce];
  Word most_in_row[kWindowsAtOnce];
};

// Goes along whichever of planes and windows is contiguous, so that the loop is vectorised.
template <typename Word, typename Index>
ASCOPS_WIDE_VECTORS bool AllInside(const QuickWindows<Word>& table, int64_t windows,
                                   const Index* indices, int64_t planes, int64_t plane_stride,
                                   bool windows_are_dense) {
  Word misses = 0;
  if (windows_are_dense) {
    for (int64_t plane = 0; plane < planes; ++plane) {
      const Index* row = indices + plane * plane_stride + table.offset[0];
      for (int64_t i = 0; i < windows; ++i) misses |= table.Misses(i, row[i]);
    }
  } else {
    for (int64_t i = 0; i < windows; ++i) {
      const Index* column = indices + table.offset[i];
      if (plane_stride == 1) {
        for (int64_t plane = 0; plane < planes; ++plane) misses |= table.Misses(i, column[plane]);
      } else {
        for (int64_t plane = 0; plane < planes; ++plane)
          misses |= table.Misses(i, column[plane * plane_stride]);
      }
    }
  }
  return misses == 0;
}

template <typename Index>
class IndexCheck {
 public:
  IndexCheck(const MaxPoolProblem& problem, const Index* indices)
      : problem_(problem), indices_(indices) {}

  // False means only that the exact test must decide.
  template <typename Word>
  bool QuicklyPasses(Range planes, Range windows) const {
    const int64_t slice = problem_.maps[2].index_step;
    const int64_t row = problem_.maps[3].index_step;
    const Layout& layout = problem_.indices;
    QuickWindows<Word> table;
    table.per_slice = table.Reciprocal(slice);
    table.per_row = table.Reciprocal(row);
    for (int64_t first = windows.begin; first < windows.end; first += kWindowsAtOnce) {
      const int64_t count = std::min(kWindowsAtOnce, windows.end - first);
      bool dense = count > 4;
      for (int64_t i = 0; i < count; ++i) {
        table.Set(i, Locate(problem_, first + i), slice, row);
        dense = dense && table.offset[i] == table.offset[0] + i;
      }
      for (int64_t plane = planes.begin, in_image = 0; plane < planes.end; plane += in_image) {
        in_image = std::min(planes.end - plane, layout.sizes[1] - plane % layout.sizes[1]);
        if (!AllInside(table, count, Plane(plane), in_image, layout.strides[1], dense))
          return false;
      }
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

  const MaxPoolProblem& problem_;
  const Index* indices_;
};

template <typename Index>
void CheckIndicesAs(const MaxPoolProblem& problem, const Index* indices) {
  const Sizes& sizes = problem.indices.sizes;
  const int64_t planes = sizes[0] * sizes[1];
  const int64_t windows = sizes[2] * sizes[3] * sizes[4];
  const IndexCheck<Index> check(problem, indices);
  const auto dilated = [](const MaxMap& map) { return map.dilation > 1; };
  const MaxMap& depth = problem.maps[2];
  const int64_t row = problem.maps[3].index_step;
  const int64_t cells = depth.dst_size * depth.index_step;
  std::atomic<bool> passes =
      cells <= INT32_MAX && std::none_of(problem.maps.begin(), problem.maps.end(), dilated);
  // Where a window is one slice deep, the test within a slice always passes.
  const bool narrow = passes && cells * (depth.dst_size > 1 ? depth.index_step : row) <= UINT32_MAX;
  const int64_t shares = std::clamp<int64_t>(planes * windows / kLeastIndicesPerShare, 1, 8);
  // Each share builds its own tables, so the longer side is the one to cut.
  const bool by_window = windows > planes;
  backend::ForEachOnHost(passes ? shares : 0, [&](int64_t share) {
    const Range some_planes = by_window ? Range{0, planes} : ShareOf(planes, share, shares);
    const Range some_windows = by_window ? ShareOf(windows, share, shares) : Range{0, windows};
    if (!(narrow ? check.template QuicklyPasses<uint32_t>(some_planes, some_windows)
                 : check.template QuicklyPasses<uint64_t>(some_planes, some_windows))) {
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
