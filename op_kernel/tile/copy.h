// Moves a tile of a strided tensor between GM and the UB in as few DMA instructions as it can.
#pragma once

#include "op_kernel/tile/bursts.h"
#include "op_kernel/tile/tile.h"

namespace ascops {

using GlobalBytes = AscendC::GlobalTensor<uint8_t>;

template <bool kLoad>
__aicore__ inline void CopyTile(const Bytes& local, const GlobalBytes& global, TileBursts& bursts) {
  if (bursts.bytes() == 0) return;
  const BurstLoop along = bursts.along();
  const auto global_gap = static_cast<uint32_t>(along.global_step - bursts.bytes());
  const uint32_t local_gap =
      (along.local_step - RoundUp(bursts.bytes(), kBlockBytes)) / kBlockBytes;
  do {
    for (uint32_t done = 0; done < along.count; done += kMostBursts) {
      const auto count = static_cast<uint16_t>(Min(along.count - done, kMostBursts));
      const Bytes near = local[bursts.local_offset() + done * along.local_step];
      const GlobalBytes far = global[bursts.global_offset() + done * along.global_step];
      if constexpr (kLoad) {
        AscendC::DataCopyPad(
            near, far, AscendC::DataCopyExtParams{count, bursts.bytes(), global_gap, local_gap, 0},
            AscendC::DataCopyPadExtParams<uint8_t>{});
      } else {
        AscendC::DataCopyPad(
            far, near, AscendC::DataCopyExtParams{count, bursts.bytes(), local_gap, global_gap, 0});
      }
    }
  } while (bursts.Next());
}

template <bool kLoad>
__aicore__ inline void CopyTile(const Bytes& local, const GlobalBytes& global,
                                const TileShape& shape, const int64_t* strides,
                                uint32_t element_bytes) {
  TileBursts bursts(shape, strides, element_bytes);
  CopyTile<kLoad>(local, global, bursts);
}

}  // namespace ascops
