// Moves a tile of a strided tensor between GM and the UB in as few DMA instructions as it can.
#pragma once

#include "op_kernel/tile/bursts.h"
#include "op_kernel/tile/tile.h"

namespace ascops {

using GlobalBytes = AscendC::GlobalTensor<uint8_t>;

template <bool kLoad>
ASCOPS_INLINE __aicore__ AscendC::DataCopyExtParams ParamsFor(const TileBursts& bursts,
                                                              uint32_t count) {
  return {static_cast<uint16_t>(count), bursts.bytes(),
          kLoad ? bursts.global_gap() : bursts.local_gap(),
          kLoad ? bursts.local_gap() : bursts.global_gap(), 0};
}

template <bool kLoad>
ASCOPS_INLINE __aicore__ void CopyOnce(const Bytes& local, const GlobalBytes& global,
                                       const AscendC::DataCopyExtParams& params) {
  if constexpr (kLoad) {
    AscendC::DataCopyPad(local, global, params, AscendC::DataCopyPadExtParams<uint8_t>{});
  } else {
    AscendC::DataCopyPad(global, local, params);
  }
}

template <bool kLoad>
__aicore__ inline void CopyInPasses(const Bytes& local, const GlobalBytes& global,
                                    TileBursts& bursts) {
  if (bursts.bytes() == 0) return;
  const BurstLoop along = bursts.along();
  const BurstLoop inner = bursts.inner();
  for (uint32_t done = 0; done < along.count; done += kMostBursts) {
    const AscendC::DataCopyExtParams params =
        ParamsFor<kLoad>(bursts, Min(along.count - done, kMostBursts));
    do {
      uint32_t near = bursts.local_offset() + done * along.local_step;
      int64_t far = bursts.global_offset() + done * along.global_step;
      for (uint32_t left = inner.count; left > 0; --left) {
        CopyOnce<kLoad>(local[near], global[far], params);
        near += inner.local_step;
        far += inner.global_step;
      }
    } while (bursts.Next());
  }
}

template <bool kLoad>
ASCOPS_INLINE __aicore__ void CopyTile(const Bytes& local, const GlobalBytes& global,
                                       TileBursts& bursts) {
  if (!bursts.single()) return CopyInPasses<kLoad>(local, global, bursts);
  CopyOnce<kLoad>(local, global, ParamsFor<kLoad>(bursts, bursts.along().count));
}

template <bool kLoad>
__aicore__ inline void CopyTile(const Bytes& local, const GlobalBytes& global,
                                const TileShape& shape, const int64_t* strides,
                                uint32_t element_bytes) {
  TileBursts bursts(shape, strides, element_bytes);
  CopyTile<kLoad>(local, global, bursts);
}

}  // namespace ascops
