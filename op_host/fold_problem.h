// A fold as an operator states it, before any tiling.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "op_host/plan.h"
#include "op_kernel/fold_tiling.h"

namespace ascops {

// What the planner needs to know about a Map. Each operator specialises it with:
//
//   static Map Identity(int64_t size);
//   static bool IsIdentity(const Map&);
//   static int64_t MostSources(const Map&, int64_t outputs);  // For any tile of that many outputs.
//   static int64_t MostTerms(const Map&);                     // In the sum for one output.
//   static bool Accumulates(const Map&);                      // Whether any piece does.
template <typename Map>
struct MapTraits;

// Only a mean has axes that are summed whole, which the planner may then regroup.
template <typename Map>
bool IsSummed(const Map& /*map*/) {
  return false;
}
template <typename Map>
bool JoinSummed(Map& /*outer*/, const Map& /*inner*/) {
  return false;
}

template <typename Map>
struct FoldProblem {
  std::vector<TiledAxis<Map>> axes;
  Dtype src_dtype;
  Dtype cast_dtype;
  Dtype dst_dtype;
  int64_t divisor = 1;
  float factor = 1;  // Only for the AI Core.

  // A fold from `src` to `dst` that keeps their dtype, and as yet has only their complex parts.
  static FoldProblem Between(const Layout& src, const Layout& dst) {
    FoldProblem problem{{}, src.dtype, src.dtype, dst.dtype};
    if (src.is_complex) problem.Add(MapTraits<Map>::Identity(2), 1, 1);
    return problem;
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
      return axis.map.dst_size == 1 && MapTraits<Map>::IsIdentity(axis.map);
    };
    axes.erase(std::remove_if(axes.begin(), axes.end(), trivial), axes.end());
    if (axes.empty()) Add(MapTraits<Map>::Identity(1), 1, 1);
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
  std::optional<FoldProblem> WithLongerRows() const {
    size_t kept = axes.size() - 1;
    int64_t inside = 1;
    for (; kept > 0 && inside < kRepeatFloats && !MapTraits<Map>::IsIdentity(axes[kept].map);
         --kept) {
      inside *= std::clamp<int64_t>(axes[kept].map.src_size, 1, kRepeatFloats);
    }
    const TiledAxis<Map>& axis = axes[kept];
    if (inside == 1 || inside >= kRepeatFloats || !MapTraits<Map>::IsIdentity(axis.map) ||
        axes.size() == kMostTileAxes || OnAiCpu())
      return std::nullopt;
    // From 16 up to 64, and then from 15 down.
    for (int64_t i = 16; i < 77; ++i) {
      const int64_t group = i <= 64 ? i : 80 - i;
      if (axis.map.dst_size % group != 0 || axis.map.dst_size / group < kTransposeRows) continue;
      FoldProblem cut = *this;
      cut.axes[kept].map = MapTraits<Map>::Identity(group);
      cut.axes.insert(cut.axes.begin() + static_cast<long>(kept),
                      {MapTraits<Map>::Identity(axis.map.dst_size / group), axis.src_stride * group,
                       axis.dst_stride * group, 1, 1});
      return cut;
    }
    return std::nullopt;
  }

 private:
  static bool Join(TiledAxis<Map>& outer, const TiledAxis<Map>& inner) {
    using Traits = MapTraits<Map>;
    if (outer.src_stride != inner.src_stride * inner.map.src_size) return false;
    if (Traits::IsIdentity(outer.map) && Traits::IsIdentity(inner.map)) {
      if (outer.dst_stride != inner.dst_stride * inner.map.dst_size) return false;
      outer.map = Traits::Identity(outer.map.dst_size * inner.map.dst_size);
    } else if (!JoinSummed(outer.map, inner.map)) {
      return false;
    }
    outer.src_stride = inner.src_stride;
    outer.dst_stride = inner.dst_stride;
    return true;
  }
};

}  // namespace ascops
