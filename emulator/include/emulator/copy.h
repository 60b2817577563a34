// DataCopyPad between global memory and the UB.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "emulator/core.h"
#include "emulator/costs.h"
#include "emulator/deferred.h"
#include "emulator/tensor.h"

namespace AscendC {

struct DataCopyExtParams {
  emulator::Field<uint16_t> blockCount = 1;
  emulator::Field<uint32_t> blockLen;
  emulator::Field<uint32_t> srcStride;
  emulator::Field<uint32_t> dstStride;
  uint32_t rsv = 0;
};

// No kernel pads, so all filler is undefined and the fields are not offered.
template <typename T>
struct DataCopyPadExtParams {};

}  // namespace AscendC

namespace emulator {

inline Bursts DescribeBursts(const AscendC::DataCopyExtParams& params, int64_t global_gap,
                             int64_t local_gap) {
  const int64_t bytes = params.blockLen;
  return {params.blockCount, bytes, bytes + global_gap,
          static_cast<int64_t>(WholeBlocks(bytes)) + local_gap * kBlockBytes};
}

// Checks the fields of a copy, and starts it on its pipe.
inline Core& IssueCopy(Pipe pipe, const Bursts& bursts, const void* local, uint32_t element_bytes,
                       Site site) {
  constexpr int64_t kMostGap = UINT32_MAX;
  const auto padded = static_cast<int64_t>(WholeBlocks(bursts.bytes));
  CheckField(site, "blockCount", bursts.count, 0, 4095);
  CheckField(site, "blockLen", bursts.bytes, 0, (1 << 21) - 1);
  CheckField(site, "the GM gap", bursts.global_pitch - bursts.bytes, 0, kMostGap);
  CheckField(site, "the UB gap", (bursts.local_pitch - padded) / kBlockBytes, 0,
             kRegBase ? UINT16_MAX : kMostGap);
  if (bursts.bytes % element_bytes != 0) {
    Refuse(site, "alignment", "blockLen ", bursts.bytes, " is not a whole number of elements");
  }
  Core& core = Core::Current();
  core.Issue(pipe, site);
  core.CheckAligned(local, kBlockBytes);
  core.ChargeCopy(bursts.count, bursts.bytes, bursts.global_pitch, false);
  return core;
}

// Fast mode skips a load whose tile has the layout of its source, and points the tile at GM
// instead. That is sound because strict mode refuses any write to a VECIN tensor other than a copy.
inline bool TryAlias(Buffer& buffer, uint64_t offset, uint8_t* source, const uint8_t* source_end,
                     const Bursts& bursts) {
  const bool same_layout = bursts.count == 1 || bursts.global_pitch == bursts.local_pitch;
  const uint64_t filled = buffer.filled;
  buffer.filled =
      std::max<uint64_t>(filled, offset + (bursts.count - 1) * bursts.local_pitch + bursts.bytes);
  if (buffer.data != buffer.storage) {
    if (same_layout && buffer.data + offset == source) return true;
    std::memcpy(buffer.storage, buffer.data, filled);
    buffer.data = buffer.storage;
    return false;
  }
  // Register loads run past the tile, so the whole buffer must fit inside the tensor.
  const bool first = filled == 0 && offset == 0;
  if (!buffer.read_only || !first || !same_layout || source_end - source < buffer.bytes) {
    return false;
  }
  buffer.data = source;
  return true;
}

}  // namespace emulator

namespace AscendC {

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& /*padParams*/,
                 EMULATOR_SITE) {
  using namespace emulator;
  const Bursts bursts = DescribeBursts(params, params.srcStride, params.dstStride);
  if (bursts.count == 0 || bursts.bytes == 0) return;
  if constexpr (!kStrict) deferred.Flush();
  if constexpr (kStrict) {
    const auto* local = reinterpret_cast<uint8_t*>(dst.GetPhyAddr());
    Core& core = IssueCopy(Pipe::kMte2, bursts, local, sizeof(T), site);
    const uint64_t padded = WholeBlocks(bursts.bytes);
    for (int64_t burst = 0; burst < bursts.count; ++burst) {
      core.LoadGlobal(src.base(), src.data() + burst * bursts.global_pitch, bursts.bytes);
      uint8_t* taints = core.Write(local + burst * bursts.local_pitch, padded);
      std::memset(taints, 0, bursts.bytes);
      std::memset(taints + bursts.bytes, kCopyFiller, padded - bursts.bytes);
    }
  } else if (TryAlias(dst.buffer(), dst.byte_offset(), src.data(), src.end(), bursts)) {
    return;
  }
  CopyBursts<false>(reinterpret_cast<uint8_t*>(dst.GetPhyAddr()), bursts.local_pitch, src.data(),
                    bursts.global_pitch, bursts.count, bursts.bytes);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& params, EMULATOR_SITE) {
  using namespace emulator;
  const Bursts bursts = DescribeBursts(params, params.dstStride, params.srcStride);
  const auto* local = reinterpret_cast<uint8_t*>(src.GetPhyAddr());
  if constexpr (kStrict) {
    Core& core = IssueCopy(Pipe::kMte3, bursts, local, sizeof(T), site);
    for (int64_t burst = 0; burst < bursts.count; ++burst) {
      core.StoreGlobal(dst.base(), dst.data() + burst * bursts.global_pitch,
                       core.Read(local + burst * bursts.local_pitch, bursts.bytes), bursts.bytes);
    }
    core.NoteStore(local, bursts.count == 1 ? bursts.bytes : 0);
  } else if (deferred.Store(local, dst.data(), dst.end() - dst.data(), bursts)) {
    return;
  }
  CopyBursts<true>(dst.data(), bursts.global_pitch, local, bursts.local_pitch, bursts.count,
                   bursts.bytes);
}

}  // namespace AscendC
