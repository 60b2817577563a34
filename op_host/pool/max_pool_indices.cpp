#include "op_host/pool/max_pool_indices.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "op_kernel/common/scalar_types.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__SANITIZE_THREAD__)
#define ASCOPS_WIDE_VECTORS __attribute__((target_clones("avx2", "default"), flatten))
#else
#define ASCOPS_WIDE_VECTORS
#endif

namespace ascops {
namespace {

// Tables for this many indices at a time stay in L1.
constexpr int64_t kTableSize = 512;
constexpr int64_t kLeastIndicesPerShare = 1 << 14;

struct Place {
  Range cells[3];  // The window's cells that exist, along D, H and W.
  int64_t offset;  // Of its index within a plane of the index tensor.
};

Range CellsOf(const MaxMap& map, int64_t window) {
  return map.CellsWithin(window, {0, map.dst_size});
}

Place Locate(const MaxPoolWindows& pool, int64_t window) {
  Place place{};
  for (size_t axis = kMaxPoolAxes; axis-- > 2; window /= pool.maps[axis].src_size) {
    const MaxMap& map = pool.maps[axis];
    place.cells[axis - 2] = CellsOf(map, window % map.src_size);
    place.offset += window % map.src_size * pool.indices.strides[axis];
  }
  return place;
}

bool Holds(const MaxPoolWindows& pool, const Place& place, int64_t index) {
  for (size_t axis = 2; axis < kMaxPoolAxes; ++axis) {
    const MaxMap& map = pool.maps[axis];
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

  void Repeat(int64_t period, int64_t length) {
    for (Word* column : {first, most, most_in_depth, most_in_row}) {
      for (int64_t i = period; i < length; ++i) column[i] = column[i - period];
    }
  }

  // Not zero if the index's low bits are outside window i.
  template <bool kDeep, typename Index>
  Word Misses(int64_t i, Index index) const {
    const Word cell = static_cast<Word>(index) - first[i];
    return Word{cell > most[i]} | Word{cell * per_row > most_in_row[i]} |
           Word{kDeep && cell * per_depth > most_in_depth[i]};
  }

  Word per_depth;
  Word per_row;
  Word first[kTableSize];
  Word most[kTableSize];
  Word most_in_depth[kTableSize];
  Word most_in_row[kTableSize];
};

// Goes along whichever of planes and windows is contiguous, so that the loop is vectorised.
template <bool kDeep, typename Word, typename Index>
ASCOPS_WIDE_VECTORS bool AllInside(const QuickWindows<Word>& table, const Index* indices,
                                   int64_t windows, int64_t window_stride, int64_t planes,
                                   int64_t plane_stride) {
  Word misses = 0;
  std::make_unsigned_t<Index> bits = 0;
  const auto test = [&](int64_t i, Index index) {
    misses |= table.template Misses<kDeep>(i, index);
    bits |= index;
  };
  if (window_stride == 1 && windows > 4) {
    for (int64_t plane = 0; plane < planes; ++plane, indices += plane_stride) {
      for (int64_t i = 0; i < windows; ++i) test(i, indices[i]);
    }
  } else {
    for (int64_t i = 0; i < windows; ++i, indices += window_stride) {
      ForEachStrided(planes, plane_stride, [&](int64_t, int64_t at) { test(i, indices[at]); });
    }
  }
  return misses == 0 && bits <= INT32_MAX;
}

template <typename Index>
class IndexCheck {
 public:
  IndexCheck(const MaxPoolWindows& pool, const Index* indices) : pool_(pool), indices_(indices) {}

  // False means only that the exact test must decide. `rows` counts through D and H.
  template <typename Word>
  bool QuicklyPasses(Range planes, Range rows) const {
    const Sizes& sizes = pool_.indices.sizes;
    const Sizes& strides = pool_.indices.strides;
    const int64_t depth_step = pool_.maps[2].index_step;
    const int64_t row = pool_.maps[3].index_step;
    // A few channels that lie last each get an entry of their own, and the images are the planes.
    const bool interleaved =
        strides[1] == 1 && strides[4] == sizes[1] && sizes[1] < 32 && sizes[0] * sizes[1] > 1;
    const int64_t copies = interleaved ? sizes[1] : 1;
    if (interleaved) planes = {planes.begin / copies, CeilDiv(planes.end, copies)};
    const bool rows_adjoin = (sizes[3] == 1 || strides[3] == sizes[4] * strides[4]) &&
                             (sizes[2] == 1 || strides[2] == sizes[3] * sizes[4] * strides[4]);
    QuickWindows<Word> table;
    table.per_depth = table.Reciprocal(depth_step);
    table.per_row = table.Reciprocal(row);
    Word first_column[kTableSize];
    for (int64_t column = 0; column < sizes[4]; column += kTableSize / copies) {
      const int64_t width = std::min(kTableSize / copies, sizes[4] - column) * copies;
      const int64_t height =
          rows_adjoin && width == sizes[4] * copies ? std::min(kTableSize / width, rows.size()) : 1;
      for (int64_t i = 0; i < width; i += copies) {
        const Range w = CellsOf(pool_.maps[4], column + i / copies);
        std::fill_n(first_column + i, copies, w.begin);
        std::fill_n(table.most_in_row + i, copies, table.Threshold(w.size(), row));
      }
      for (int64_t i = width; i < height * width; ++i)
        table.most_in_row[i] = table.most_in_row[i - width];
      for (int64_t top = rows.begin; top < rows.end; top += height) {
        int64_t count = 0;
        for (int64_t i = top; i < std::min(top + height, rows.end); ++i, count += width) {
          const Range d = CellsOf(pool_.maps[2], i / sizes[3]);
          const Range h = CellsOf(pool_.maps[3], i % sizes[3]);
          const Word first = d.begin * depth_step + h.begin * row;
          std::transform(first_column, first_column + width, table.first + count,
                         [first](Word w) { return first + w; });
          std::fill_n(table.most + count, width, (d.size() - 1) * depth_step + h.size() * row - 1);
          std::fill_n(table.most_in_depth + count, width,
                      table.Threshold(d.size() > 1 ? h.size() * row : depth_step, depth_step));
        }
        const int64_t offset =
            top / sizes[3] * strides[2] + top % sizes[3] * strides[3] + column * strides[4];
        if (!PlanesPass(table, offset, count, planes, interleaved)) return false;
      }
    }
    return true;
  }

  void CheckExactly(int64_t planes, int64_t windows) const {
    for (int64_t window = 0; window < windows; ++window) {
      const Place place = Locate(pool_, window);
      for (int64_t plane = 0; plane < planes; ++plane) {
        const int64_t index = Plane(plane)[place.offset];
        if (Holds(pool_, place, index)) continue;
        const auto bounds = [&](int i) {
          return Sizes{place.cells[i].begin, place.cells[i].end - 1};
        };
        Require(false, "indices holds ", index, " for window ", window, " of plane ", plane,
                "; it must be a cell of that window, which has depths ", bounds(0), ", rows ",
                bounds(1), " and columns ", bounds(2));
      }
    }
  }

 private:
  template <typename Word>
  bool PlanesPass(QuickWindows<Word>& table, int64_t offset, int64_t count, Range planes,
                  bool interleaved) const {
    const Layout& layout = pool_.indices;
    const auto inside =
        pool_.maps[2].dst_size > 1 ? AllInside<true, Word, Index> : AllInside<false, Word, Index>;
    const int64_t pitch = layout.strides[interleaved ? 0 : 1];
    // Tiny planes that follow one another are tested many at a time.
    if (count == pitch && count < 32 &&
        (interleaved || (layout.sizes[0] == 1 && layout.strides[4] == 1)) &&
        count == layout.Count() / layout.sizes[interleaved ? 0 : 1]) {
      const int64_t length = kTableSize / count * count;
      const int64_t total = planes.size() * count;
      const Index* first = indices_ + planes.begin * pitch;
      table.Repeat(count, std::min(length, total));
      return inside(table, first, length, 1, total / length, length) &&
             inside(table, first + total / length * length, total % length, 1, 1, 0);
    }
    if (interleaved) {
      return inside(table, indices_ + planes.begin * layout.strides[0] + offset, count, 1,
                    planes.size(), layout.strides[0]);
    }
    for (int64_t plane = planes.begin, in_image = 0; plane < planes.end; plane += in_image) {
      in_image = std::min(planes.end - plane, layout.sizes[1] - plane % layout.sizes[1]);
      if (!inside(table, Plane(plane) + offset, count, layout.strides[4], in_image,
                  layout.strides[1]))
        return false;
    }
    return true;
  }

  const Index* Plane(int64_t plane) const {
    const Layout& layout = pool_.indices;
    if (layout.sizes[0] == 1) return indices_ + plane * layout.strides[1];
    return indices_ + plane / layout.sizes[1] * layout.strides[0] +
           plane % layout.sizes[1] * layout.strides[1];
  }

  const MaxPoolWindows& pool_;
  const Index* indices_;
};

template <typename Index>
void CheckIndicesAs(const MaxPoolWindows& pool, const Index* indices, ForEach for_each) {
  const Sizes& sizes = pool.indices.sizes;
  const int64_t planes = sizes[0] * sizes[1];
  const int64_t windows = sizes[2] * sizes[3] * sizes[4];
  const IndexCheck<Index> check(pool, indices);
  const auto dilated = [](const MaxMap& map) { return map.dilation > 1; };
  const MaxMap& depth = pool.maps[2];
  const int64_t row = pool.maps[3].index_step;
  const int64_t cells = depth.dst_size * depth.index_step;
  std::atomic<bool> passes =
      cells <= INT32_MAX && std::none_of(pool.maps.begin(), pool.maps.end(), dilated);
  // Where a window is one cell deep, the test within a depth always passes.
  const bool narrow = passes && cells * (depth.dst_size > 1 ? depth.index_step : row) <= UINT32_MAX;
  const int64_t shares = std::clamp<int64_t>(planes * windows / kLeastIndicesPerShare, 1, 8);
  // Each share builds its own tables, so the longer side is the one to cut.
  const int64_t rows = sizes[2] * sizes[3];
  const bool by_row = rows >= shares && windows > planes;
  for_each(passes ? shares : 0, [&](int64_t share) {
    const Range some_planes = by_row ? Range{0, planes} : ShareOf(planes, share, shares);
    const Range some_rows = by_row ? ShareOf(rows, share, shares) : Range{0, rows};
    if (some_planes.empty()) return;
    if (!(narrow ? check.template QuicklyPasses<uint32_t>(some_planes, some_rows)
                 : check.template QuicklyPasses<uint64_t>(some_planes, some_rows))) {
      passes = false;
    }
  });
  if (!passes) check.CheckExactly(planes, windows);
}

}  // namespace

void CheckIndices(const MaxPoolWindows& pool, const void* indices, ForEach for_each) {
  if (pool.indices.Count() == 0 || pool.out.Count() == 0) return;
  if (pool.indices.dtype == Dtype::kInt64) {
    CheckIndicesAs(pool, static_cast<const int64_t*>(indices), for_each);
  } else {
    CheckIndicesAs(pool, static_cast<const int32_t*>(indices), for_each);
  }
}

}  // namespace ascops
