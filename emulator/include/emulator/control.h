// The control register, of which only the saturation bit is emulated.
#pragma once

#include <cstdint>

#include "emulator/core.h"
#include "emulator/language.h"

namespace AscendC {

template <int8_t startBit, int8_t endBit>
void SetCtrlSpr(int64_t value, EMULATOR_SITE) {
  static_assert(startBit == 48 && endBit == 48, "only the saturation bit is emulated");
  if constexpr (emulator::kStrict) {
    emulator::CheckField(site, "the saturation bit", value, 0, 1);
    emulator::Core::Current().set_saturates(value == 0);
  }
}

template <int8_t startBit, int8_t endBit>
int64_t GetCtrlSpr() {
  static_assert(startBit == 48 && endBit == 48, "only the saturation bit is emulated");
  if constexpr (emulator::kStrict) return emulator::Core::Current().saturates() ? 0 : 1;
  return 1;
}

}  // namespace AscendC

inline int64_t get_ctrl() {
  using namespace emulator;
  if constexpr (kStrict) return static_cast<int64_t>(Core::Current().control());
  return kInitialControl | kKeepNonFiniteBit;
}

inline void set_ctrl(uint64_t config, EMULATOR_SITE) noexcept {
  if constexpr (emulator::kStrict) emulator::Core::Current().WriteControl(config, site);
}
