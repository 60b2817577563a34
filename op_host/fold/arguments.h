// Packs a fold's plan for the AI Core, with the lists of ops that the planner makes ahead.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "op_kernel/fold/ops.h"
#include "op_kernel/tile/lowering.h"
#include "op_kernel/tile/register_call.h"

namespace ascops {

constexpr uint32_t kMostPayloadBytes = sizeof(FoldArguments<>::payload);

template <typename Map, typename VectorOp>
class FoldPacker {
 public:
  static std::shared_ptr<const FoldArguments<>> Pack(const FoldTiling<Map>& tiling,
                                                     bool with_lists) {
    FoldPacker packer(tiling);
    packer.Append(tiling.axes, tiling.program.rank);
    if (with_lists && packer.FindKinds()) packer.AppendLists(0);
    return packer.arguments_;
  }

  // For FoldLowering.
  void Add(const FoldOp<VectorOp>& op) { list_.push_back(op); }

 private:
  // One of the chunks with some pattern, along one axis.
  struct Kind {
    Pattern pattern;
    Range dst;
    Range src;
  };

  explicit FoldPacker(const FoldTiling<Map>& tiling) : axes_(tiling.axes) {
    program_ = tiling.program;
  }

  template <typename T>
  bool Append(const T* items, size_t count) {
    if (program_.payload_bytes + count * sizeof(T) > kMostPayloadBytes) return false;
    std::memcpy(arguments_->payload + program_.payload_bytes, items, count * sizeof(T));
    program_.payload_bytes += count * sizeof(T);
    return true;
  }

  // Returns false if a ListKey cannot tell them apart.
  bool FindKinds() {
    uint32_t keyed = 0;
    for (uint32_t axis = 0; axis < program_.rank; ++axis) {
      if (FindKindsAlong(axis) && kinds_[axis].size() == 1) continue;
      const Map& map = axes_[axis].map;
      if (keyed == kKeyedAxes || std::max(map.src_size, map.dst_size) >= INT32_MAX) return false;
      program_.keyed_axes[keyed++] = axis;
    }
    return true;
  }

  // Returns false if there may be others, whose lists the cores will make. Of a long axis it sees
  // only the ends, where the odd ones are.
  bool FindKindsAlong(uint32_t axis) {
    constexpr int64_t kTilesAtEachEnd = 32;
    constexpr int kMostChunks = 1024;
    const Map& map = axes_[axis].map;
    const int64_t tiles = CeilDiv<int64_t>(map.dst_size, axes_[axis].tile);
    const int64_t seen = map.IsIdentity() ? 1 : kTilesAtEachEnd;
    std::vector<Kind>& kinds = kinds_[axis];
    int chunks = 0;
    for (int64_t tile = 0; tile < tiles;
         tile = tile + 1 < seen ? tile + 1 : std::max(tile + 1, tiles - seen)) {
      TileWalk<Map> walk(axes_ + axis, 1, tile);
      do {
        const Range dst = walk.dst(0);
        const Range src = walk.src(0);
        const Pattern pattern =
            map.IsIdentity() ? Pattern::Anywhere(dst, src) : map.PatternOf(dst, src);
        const auto same = [&](const Kind& kind) { return kind.pattern == pattern; };
        if (std::none_of(kinds.begin(), kinds.end(), same)) kinds.push_back({pattern, dst, src});
        if (++chunks == kMostChunks) return false;
      } while (walk.NextChunk());
    }
    return map.IsIdentity() || tiles <= 2 * seen;
  }

  // Goes through the kinds along this axis and the later ones, until the payload is full.
  bool AppendLists(uint32_t axis) {
    if (axis == program_.rank) {
      list_.assign(1, {OpKind::kHeader, false, {}, {}, {}});
      FoldLowering<Map, VectorOp, FoldPacker>::Lower(program_, axes_, chunk_, *this);
      list_[0].header = {ListKey::Of(program_, patterns_), static_cast<uint32_t>(list_.size() - 1)};
      if (!Append(list_.data(), list_.size())) return false;
      ++program_.lists;
      return true;
    }
    return std::all_of(kinds_[axis].begin(), kinds_[axis].end(), [&](const Kind& kind) {
      patterns_[axis] = kind.pattern;
      chunk_.dst[axis] = kind.dst;
      chunk_.src[axis] = kind.src;
      return AppendLists(axis + 1);
    });
  }

  const TiledAxis<Map>* axes_;
  std::shared_ptr<FoldArguments<>> arguments_ = std::make_shared<FoldArguments<>>();
  FoldProgram& program_ = arguments_->program;
  std::vector<Kind> kinds_[kMostTileAxes];
  // Of the list at hand.
  Pattern patterns_[kMostTileAxes] = {};
  ChunkRanges chunk_ = {};
  std::vector<FoldOp<VectorOp>> list_;
};

template <typename Map>
std::shared_ptr<const FoldArguments<>> PackFold(const FoldTiling<Map>& tiling, bool regbase,
                                                bool with_lists) {
  return regbase ? FoldPacker<Map, regbase::Call>::Pack(tiling, with_lists)
                 : FoldPacker<Map, Instruction>::Pack(tiling, with_lists);
}

}  // namespace ascops
