// What A2's methods for a max-pool gradient share. Two of them offer each cell the index and the
// gradient of one window over it, with Gather, and keep the gradient if the index is that cell's. A
// colour is one such offer to every cell.
#pragma once

#include "op_kernel/pool/max_pool_grad.h"
#include "op_kernel/pool/max_pool_tables.h"

namespace ascops::maxpool {

struct GradBuffers {
  ASCOPS_INLINE __aicore__ GradBuffers(AscendC::TPipe& pipe, const MemBaseGradTiling& tiling)
      : grads(pipe, ChunkWords(tiling.grads)),
        indices(pipe, ChunkWords(tiling.indices)),
        sums(pipe, tiling.SumWords()),
        scratch(pipe, tiling.scratch_words) {}

  Words grads, indices, sums, scratch;
};

class CompareMethod {
 protected:
  static constexpr int64_t kWord = sizeof(float);  // Offsets count bytes.

  __aicore__ inline CompareMethod(AscendC::TPipe& pipe, const MemBaseGradTiling& tiling,
                                  const GradBuffers& buffers)
      : tiling_(tiling),
        compare_(tiling.compare),
        axes_(tiling.tiles.axes),
        buffers_(buffers),
        tables_(pipe, compare_.TableWords()),
        numbers_(pipe, compare_.list_words),
        bit_words_(pipe, compare_.BitWords()),
        counting_(pipe),
        bits_(bit_words_.ReinterpretCast<uint8_t>()) {
    counting_.Fill();
    SetCompareRegister(bit_words_, 0);
    AscendC::Duplicate(AsIntegers(buffers.indices[ChunkWords(tiling.indices)]), -1,
                       static_cast<int32_t>(kBlockFloats));
  }

  // The indices are source 0, and the gradients source 1 unless they have the same pitches.
  ASCOPS_INLINE __aicore__ const BoxLayout& Source(uint32_t source) const {
    return source == 0 ? tiling_.indices : tiling_.grads;
  }
  ASCOPS_INLINE __aicore__ Floats Table(uint32_t source, uint32_t colour) const {
    return tables_[(colour * compare_.sources + source) * compare_.offsets];
  }

  // Whether the windows lie over the tile as they did when the tables were written.
  __aicore__ inline bool IsTabled(const Step& step, uint32_t axis) {
    const Colouring colouring(axes_[axis]);
    const int64_t term = step.tile.begin[axis] * colouring.factor + colouring.term -
                         step.chunk.begin[axis] * colouring.divisor;
    const bool same = term == terms_[axis] && step.chunk.size[axis] == windows_[axis];
    terms_[axis] = term;
    windows_[axis] = step.chunk.size[axis];
    return same;
  }

  // For cells at these positions along an axis, the offset of their window of one colour along it.
  // It is far beyond the chunk where there is no such window.
  __aicore__ inline const Numbers& WindowOffsets(const Numbers& offsets, const Numbers& spare,
                                                 const Numbers& positions, uint32_t source,
                                                 uint32_t axis, uint32_t colour) const {
    constexpr int64_t kFar = 1 << 23;
    const Colouring colouring(axes_[axis]);
    const Numbers& scaled =
        colouring.factor == 1 ? positions : spare.Times(positions, colouring.factor);
    const Numbers& window =
        spare.Quotient(scaled, terms_[axis] - colour * colouring.shift, colouring.divisor);
    offsets.Times(window, -kFar).AtLeast(0).Add(window, kWord * Source(source).VectorPitch(axis));
    return offsets.Add(window.Plus(window, 1 - int64_t{windows_[axis]}).AtLeast(0), kFar);
  }

  // Adds the offsets of the planes. `rest` is what is left of each cell's place after W.
  __aicore__ inline void AddPlanes(const Numbers& offsets, const Numbers& spare,
                                   const Numbers& rest, uint32_t source) const {
    const uint32_t* tile = tiling_.tiles.tile;
    if (tile[kOtherPlanes] > 1) {
      spare.TakePosition(rest, tiling_.out.VectorPitch(kOtherPlanes), tile[kOtherPlanes]);
      offsets.Add(spare, kWord * Source(source).VectorPitch(kOtherPlanes));
    }
    if (tile[kPlanes] > compare_.unit)
      offsets.Add(rest.AtMost(tile[kPlanes] - compare_.unit), kWord);
  }

  // A cell without a window gets the block behind the chunk, whose indices match no cell.
  __aicore__ inline void Finish(const Numbers& table, uint32_t source) const {
    table.AtMost(ChunkWords(Source(source)) * kWord).MakeIntegers();
  }

  // Selecting, where multiplying by 0 or 1 would spread a NaN over the window.
  ASCOPS_INLINE __aicore__ void KeepMatches(const Floats& dst, const Floats& grads,
                                            uint8_t repeats) const {
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::SetVectorMask<float>(kRepeatFloats);
    AscendC::Select<float, uint8_t>(dst, bits_, grads, repeats, dense_);
    AscendC::PipeBarrier<PIPE_V>();
  }

  const MemBaseGradTiling& tiling_;
  const CompareTiling& compare_;
  const PoolAxis* axes_;
  const GradBuffers& buffers_;
  Words tables_, numbers_, bit_words_;
  Counting counting_;
  Bytes bits_;

 private:
  AscendC::BinaryRepeatParams dense_ = DenseRepeats();
  int64_t terms_[kSpatialAxes] = {};
  uint32_t windows_[kSpatialAxes] = {};
};

}  // namespace ascops::maxpool
