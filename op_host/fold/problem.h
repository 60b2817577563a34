// A fold as an operator states it, before any tiling.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "op_host/common/plan.h"
#include "op_kernel/fold/tiling.h"

namespace ascops {

// Whether an axis is summed in bins, which the planner may regroup.
template <typename Map>
bool IsSummed(const Map& map) {
  return Map::kHasBins && !map.IsIdentity();
}

template <typename Map>
struct Fold {
  std::vector<TiledAxis<Map>> axes;
  Dtype src_dtype;
  Dtype cast_dtype;
  Dtype dst_dtype;
  int64_t divisor = 1;
  float factor = 1;         // Only for the AI Core.
  uint16_t last_pitch = 0;  // As in FoldProgram.

  // A fold from `src` to `dst` that keeps their dtype, and as yet has only their complex parts.
  static Fold Between(const Layout& src, const Layout& dst) {
    Fold fold{{}, src.dtype, src.dtype, dst.dtype};
    if (src.is_complex) fold.Add(Map::Identity(2), 1, 1);
    return fold;
  }

  void Add(const Map& map, int64_t src_stride, int64_t dst_stride) {
    // The stride of an axis of one position means nothing, and must not look like a broadcast.
    axes.push_back({map, map.src_size > 1 ? src_stride : 1, dst_stride, 1, 1});
  }

  bool OnAiCpu() const {
    return !OnAiCore(src_dtype) || !OnAiCore(cast_dtype) || !OnAiCore(dst_dtype);
  }

  // Orders the axes as the source lies in memory, and joins those that continue one another.
  void Simplify() {
    using Axis = TiledAxis<Map>;
    const auto trivial = [](const Axis& axis) {
      return axis.map.dst_size == 1 && axis.map.IsIdentity();
    };
    axes.erase(std::remove_if(axes.begin(), axes.end(), trivial), axes.end());
    if (axes.empty()) Add(Map::Identity(1), 1, 1);
    // Where the source has no order to offer, the destination's is taken.
    std::stable_sort(axes.begin(), axes.end(),
                     [](const Axis& a, const Axis& b) { return a.dst_stride > b.dst_stride; });
    const auto placed = [](const Axis& axis) {
      return axis.map.src_size > 1 && axis.src_stride > 0;
    };
    for (auto a = axes.begin(); a != axes.end(); ++a) {
      for (auto b = a + 1; b != axes.end(); ++b) {
        if (placed(*a) && placed(*b) && a->src_stride < b->src_stride) std::iter_swap(a, b);
      }
    }
    for (size_t inner = axes.size() - 1; inner > 0; --inner) {
      if (Join(axes[inner - 1], axes[inner])) axes.erase(axes.begin() + static_cast<long>(inner));
    }
  }

  // Where only a few elements lie inside the innermost kept axis, rows would be mostly padding.
  // Cutting that axis in two lets a row hold a group of its positions.
  std::optional<Fold> WithLongerRows() const {
    size_t kept = axes.size() - (last_pitch != 0 ? 2 : 1);
    int64_t inside = std::max<int64_t>(last_pitch, 1);
    for (; kept > 0 && inside < kRepeatFloats && !axes[kept].map.IsIdentity(); --kept) {
      inside *= std::clamp<int64_t>(axes[kept].map.src_size, 1, kRepeatFloats);
    }
    const TiledAxis<Map>& axis = axes[kept];
    if (inside == 1 || inside >= kRepeatFloats || !axis.map.IsIdentity() ||
        axes.size() == kMostTileAxes || OnAiCpu())
      return std::nullopt;
    // The smallest group that fills a transpose, or failing that the largest that does not.
    std::vector<int64_t> groups;
    for (int64_t group = kTransposeRows; group <= kRepeatFloats; ++group) groups.push_back(group);
    for (int64_t group = kTransposeRows - 1; group >= 4; --group) groups.push_back(group);
    for (const int64_t group : groups) {
      if (axis.map.dst_size % group != 0 || axis.map.dst_size / group < kTransposeRows) continue;
      Fold cut = *this;
      cut.axes[kept].map = Map::Identity(group);
      cut.axes.insert(cut.axes.begin() + static_cast<long>(kept),
                      {Map::Identity(axis.map.dst_size / group), axis.src_stride * group,
                       axis.dst_stride * group, 1, 1});
      return cut;
    }
    return std::nullopt;
  }

  // Short rows that lie a little apart, as in a crop or among a few interleaved channels, are a DMA
  // burst each. Reading what lies between them too makes them one.
  std::optional<Fold> WithGaps() const {
    constexpr int64_t kMostInterleaved = 8;
    if (OnAiCpu()) return std::nullopt;
    Fold spread = *this;
    if (axes.back().src_stride > 1 && axes.size() < kMostTileAxes)
      spread.Add(Map::Identity(1), 1, 1);
    if (spread.axes.size() < 2 || spread.axes.back().src_stride != 1) return std::nullopt;
    const TiledAxis<Map>& last = spread.axes.back();
    const int64_t pitch = spread.axes.end()[-2].src_stride;
    const int64_t size = last.map.src_size;
    const bool parts_channels = pitch == size && last.dst_stride != 1 && last.map.IsIdentity();
    const bool has_gaps = pitch > size && size > 0;
    if (!(has_gaps || parts_channels) ||
        pitch > std::max(kMostInterleaved, has_gaps ? 2 * size : 0) || pitch > UINT16_MAX)
      return std::nullopt;
    spread.last_pitch = static_cast<uint16_t>(pitch);
    return spread;
  }

 private:
  static bool Join(TiledAxis<Map>& outer, const TiledAxis<Map>& inner) {
    if (outer.src_stride != inner.src_stride * inner.map.src_size) return false;
    if (outer.map.IsIdentity() && inner.map.IsIdentity()) {
      if (outer.dst_stride != inner.dst_stride * inner.map.dst_size) return false;
      outer.map = Map::Identity(outer.map.dst_size * inner.map.dst_size);
    } else if constexpr (Map::kHasBins) {
      if (outer.map.dst_size != 1 || inner.map.dst_size != 1) return false;
      outer.map.bin = outer.map.src_size *= inner.map.src_size;
    } else {
      return false;
    }
    outer.src_stride = inner.src_stride;
    outer.dst_stride = inner.dst_stride;
    return true;
  }
};

}  // namespace ascops
