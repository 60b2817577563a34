#include <cmath>

#include "emulator/costs.h"
#include "emulator/vector_unit.h"

namespace emulator {
namespace {

template <typename Vector>
simd::U32 Bits(Vector value) {
  return reinterpret_cast<simd::U32>(value);
}

// Within a repeat, a source and the destination must be the same bytes or share none.
void CheckOverlap(const Operand& dst, const Operand& src, int64_t repeat, uint32_t lanes,
                  Site site) {
  const auto start = [repeat](const Operand& operand) {
    return operand.address + repeat * operand.repeat_stride * kBlockBytes;
  };
  if (start(dst) == start(src) && dst.block_stride == src.block_stride &&
      dst.element_bytes == src.element_bytes) {
    return;
  }
  dst.ForEachPiece(repeat, lanes, [&](const uint8_t* to, uint32_t, uint32_t to_bytes) {
    src.ForEachPiece(repeat, lanes, [&](const uint8_t* from, uint32_t, uint32_t from_bytes) {
      if (to < from + from_bytes && from < to + to_bytes) {
        Refuse(site, "overlap", "a source and the destination overlap in part");
      }
    });
  });
}

void CheckRepeats(int64_t mask, int64_t repeats, Site site) {
  CheckField(site, "the mask", mask, 1, kRepeatLanes);
  // On the 950, nothing promises that zero repeats do nothing.
  CheckField(site, "the repeat count", repeats, kRegBase ? 1 : 0, UINT8_MAX);
}

Core& Issue(double cycles, std::initializer_list<const uint8_t*> operands, Site site) {
  Core& core = Core::Current();
  core.Issue(Pipe::kVector, site);
  core.pipes().Occupy(Pipe::kVector, cost::kVectorStartupCycles + cycles);
  for (const uint8_t* operand : operands) core.CheckAligned(operand, kBlockBytes);
  return core;
}

Core& Start(int64_t mask, int64_t repeats, double cycles_per_repeat,
            std::initializer_list<const uint8_t*> operands, Site site) {
  CheckRepeats(mask, repeats, site);
  return Issue(cycles_per_repeat * static_cast<double>(repeats), operands, site);
}

// The result has one bit for each lane, and so has its taint.
void WriteEqual(Core& core, uint8_t* bits, const Lanes& left, const Lanes& right) {
  uint64_t equal = 0;
  uint64_t tainted = 0;
  for (uint32_t lane = 0; lane < kRepeatLanes; ++lane) {
    equal |= uint64_t{left.bits[lane] == right.bits[lane]} << lane;
    tainted |= uint64_t{(left.taints[lane] | right.taints[lane]) != 0} << lane;
  }
  simd::Store(core.Write(bits, sizeof(equal)), tainted);
  simd::Store(bits, equal);
}

// `second` is the second source, or else the scalar in every lane. `before` is the destination.
simd::U32 Compute(LaneOp op, const Lanes& first, const Lanes& second, const Lanes& before) {
  const simd::F32 a = first.floats();
  const simd::F32 b = second.floats();
  Lanes result;
  // clang-format off
  switch (op) {
    case LaneOp::kFill: return second.bits;
    case LaneOp::kCopy: return first.bits;
    case LaneOp::kFromHalf: return Bits(simd::FromHalf(simd::LowHalves(first.bits)));
    case LaneOp::kFromBfloat16: return first.bits << 16;
    case LaneOp::kToHalf: return simd::ZeroExtend(simd::ToHalf(a));
    case LaneOp::kToBfloat16: return simd::ToBfloat16(a);
    case LaneOp::kAdd: return Bits(a + b);
    case LaneOp::kAddInt: return first.bits + second.bits;
    case LaneOp::kMul: return Bits(a * b);
    case LaneOp::kAxpy: case LaneOp::kMulAddDst: return Bits(a * b + before.floats());
    case LaneOp::kDiv: return Bits(a / b);
    case LaneOp::kMax: return simd::Select(a < b, second.bits, first.bits);
    case LaneOp::kMin: return simd::Select(a > b, second.bits, first.bits);
    case LaneOp::kFloor: case LaneOp::kFloorToInt: break;
  }
  // clang-format on
  for (uint32_t lane = 0; lane < kRepeatLanes; ++lane) {
    const float whole = std::floor(a[lane]);
    result.bits[lane] =
        op == LaneOp::kFloor
            ? simd::Load<int32_t>(&whole)
            : static_cast<int32_t>(std::fmin(std::fmax(whole, double{INT32_MIN}), INT32_MAX));
  }
  return result.bits;
}

}  // namespace

Lanes Operand::Read(Core& core, int64_t repeat, uint32_t count, bool may_see_own_writes) const {
  Lanes lanes;
  if (element_bytes == sizeof(int64_t)) {
    const uint8_t* from = address + repeat * repeat_stride * kBlockBytes;
    const uint8_t* taints = core.Read(from, count * sizeof(int64_t));
    for (uint32_t lane = 0; lane < count; ++lane) {
      const auto value = simd::Load<int64_t>(from + lane * sizeof(int64_t));
      lanes.bits[lane] = std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
      lanes.taints[lane] = simd::Load<uint32_t>(taints + lane * sizeof(int64_t));
    }
    return lanes;
  }
  ForEachPiece(repeat, count, [&](const uint8_t* from, uint32_t position, uint32_t bytes) {
    const uint8_t* taints = core.Read(from, bytes, may_see_own_writes);
    std::memcpy(reinterpret_cast<uint8_t*>(&lanes.taints) + position, taints, bytes);
    std::memcpy(reinterpret_cast<uint8_t*>(&lanes.bits) + position, from, bytes);
  });
  if (element_bytes == 2) {
    lanes.bits = simd::ZeroExtend(simd::Load<simd::U16>(&lanes.bits));
    lanes.taints = simd::ZeroExtend(simd::Load<simd::U16>(&lanes.taints));
  }
  return lanes;
}

void Operand::Write(Core& core, int64_t repeat, uint32_t count, Lanes lanes) const {
  lanes.taints |= lanes.taints >> 16 | lanes.taints << 16;
  if (element_bytes == 2) {
    simd::Store(&lanes.bits, simd::LowHalves(lanes.bits));
    simd::Store(&lanes.taints, simd::LowHalves(lanes.taints));
  }
  ForEachPiece(repeat, count, [&](uint8_t* to, uint32_t position, uint32_t bytes) {
    std::memcpy(core.Write(to, bytes), reinterpret_cast<uint8_t*>(&lanes.taints) + position, bytes);
    std::memcpy(to, reinterpret_cast<uint8_t*>(&lanes.bits) + position, bytes);
  });
}

void VectorInstruction::RunCount(int64_t count, Site site) const {
  CheckField(site, "count", count, kRegBase ? 1 : 0, INT32_MAX);
  const int64_t repeats = (count + kRepeatLanes - 1) / kRepeatLanes;
  Run(kRepeatLanes, repeats, count - (repeats - 1) * kRepeatLanes, site);
}

void VectorInstruction::RunRepeats(uint64_t mask, int64_t repeats, Site site) const {
  CheckRepeats(static_cast<int64_t>(mask), repeats, site);
  Run(mask, repeats, mask, site);
}

void VectorInstruction::Run(uint32_t mask, int64_t repeats, uint32_t last_mask, Site site) const {
  // The chip's repeat is 256 bytes of the widest operand, where this one is 64 lanes.
  double cycles = std::max(dst.element_bytes, sources[0].element_bytes) / 4.0;
  cycles *= op == LaneOp::kDiv         ? cost::kDivideRepeatCycles
            : op == LaneOp::kMulAddDst ? cost::kMultiplyAddRepeatCycles
                                       : cost::kRepeatCycles;
  Core& core = Issue(cycles * static_cast<double>(repeats),
                     {dst.address, sources[0].address, sources[1].address}, site);
  std::array<Lanes, 2> inputs = {Lanes{}, Lanes{simd::U32{} + scalar}};
  Lanes before;
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const uint32_t count = repeat + 1 == repeats ? last_mask : mask;
    for (uint32_t i = 0; i < sources.size() && sources[i].address != nullptr; ++i) {
      CheckOverlap(dst, sources[i], repeat, count, site);
      inputs[i] = sources[i].Read(core, repeat, count, may_accumulate && i == 1);
    }
    if (op == LaneOp::kAxpy || op == LaneOp::kMulAddDst)
      before = dst.Read(core, repeat, count, false);
    dst.Write(core, repeat, count,
              {Compute(op, inputs[0], inputs[1], before),
               inputs[0].taints | inputs[1].taints | before.taints});
  }
}

void SumEachRepeat(uint8_t* dst, int64_t dst_stride, const Operand& src, int64_t mask,
                   int64_t repeats, Site site) {
  CheckField(site, "dstRepStride", dst_stride, 0, UINT16_MAX);
  CheckField(site, "srcBlkStride", src.block_stride, 0, UINT16_MAX);
  CheckField(site, "srcRepStride", src.repeat_stride, 0, UINT16_MAX);
  Core& core = Start(mask, repeats, kChip.whole_reduce_cycles, {src.address}, site);
  core.CheckAligned(dst, sizeof(float));
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const Lanes input = src.Read(core, repeat, mask, false);
    Lanes sum{Bits(simd::F32{simd::SumLanes(input.floats())})};
    for (int64_t lane = 0; lane < mask; ++lane) sum.taints[0] |= input.taints[lane];
    Operand{dst + repeat * dst_stride * sizeof(float), sizeof(float), 1, 0}.Write(core, 0, 1, sum);
  }
}

void CompareEqual(uint8_t* bits, const Operand& first, const Operand& second, int64_t repeats,
                  Site site) {
  Core& core = Start(kRepeatLanes, repeats, cost::kRepeatCycles,
                     {bits, first.address, second.address}, site);
  for (int64_t repeat = 0; repeat < repeats; ++repeat, bits += sizeof(uint64_t)) {
    WriteEqual(core, bits, first.Read(core, repeat, kRepeatLanes, false),
               second.Read(core, repeat, kRepeatLanes, false));
  }
}

void CompareWithScalar(uint8_t* bits, const Operand& src, int32_t scalar, int64_t count,
                       Site site) {
  if (count % kRepeatLanes != 0)
    Refuse(site, "alignment", "CompareScalar passes over the last ", count % kRepeatLanes, " of ",
           count, " elements");
  Core& core =
      Start(kRepeatLanes, count / kRepeatLanes, cost::kRepeatCycles, {bits, src.address}, site);
  for (int64_t repeat = 0; repeat < count / kRepeatLanes; ++repeat, bits += sizeof(uint64_t)) {
    WriteEqual(core, bits, src.Read(core, repeat, kRepeatLanes, false),
               {simd::U32{} + static_cast<uint32_t>(scalar)});
  }
}

void GatherWords(const Operand& dst, const uint8_t* src, const Operand& offsets, int64_t count,
                 Site site) {
  const int64_t repeats = (count + kRepeatLanes - 1) / kRepeatLanes;
  Core& core =
      Start(kRepeatLanes, repeats, kChip.gather_cycles, {dst.address, offsets.address}, site);
  for (int64_t repeat = 0; repeat < repeats; ++repeat, count -= kRepeatLanes) {
    const auto used = static_cast<uint32_t>(std::min<int64_t>(count, kRepeatLanes));
    const Lanes places = offsets.Read(core, repeat, used, false);
    Lanes lanes;
    // Writing first makes any overlap show up as a read of the instruction's own output.
    dst.Write(core, repeat, used, lanes);
    for (uint32_t lane = 0; lane < used; ++lane) {
      if (places.taints[lane] != 0)
        Refuse(site, "undefined", "Gather's offset ", lane, " was never written");
      const uint8_t* word = src + places.bits[lane];
      core.CheckAligned(word, sizeof(uint32_t));
      lanes.taints[lane] = simd::Load<uint32_t>(core.Read(word, sizeof(uint32_t)));
      lanes.bits[lane] = simd::Load<uint32_t>(word);
    }
    dst.Write(core, repeat, used, lanes);
  }
}

// The vendor's library writes one block with the scalar unit, and the rest with vector additions.
void CountUp(const Operand& dst, float first, int64_t count, Site site) {
  constexpr int64_t kBlockLanes = kBlockBytes / sizeof(float);
  const int64_t repeats = (count + kRepeatLanes - 1) / kRepeatLanes;
  Core::Current().pipes().RunScalar(kBlockLanes * cost::kScalarAccessCycles);
  Core& core = Start(kRepeatLanes, repeats, cost::kRepeatCycles, {dst.address}, site);
  core.pipes().Occupy(Pipe::kVector,
                      cost::kVectorStartupCycles * static_cast<double>(kBlockLanes + repeats));
  for (int64_t repeat = 0; repeat < repeats; ++repeat, count -= kRepeatLanes) {
    const simd::I32 numbers = simd::LaneNumbers() + static_cast<int32_t>(repeat * kRepeatLanes);
    dst.Write(core, repeat, std::min<int64_t>(count, kRepeatLanes),
              {Bits(__builtin_convertvector(numbers, simd::F32) + first)});
  }
}

void SelectOrScalar(const Operand& dst, const uint8_t* bits, const Operand& src, float scalar,
                    int64_t mask, int64_t repeats, int64_t last_mask, Site site) {
  // The vendor's code first duplicates the scalar into scratch and then loads it into a register,
  // with a barrier after each.
  for (const double cycles : {cost::kRepeatCycles, 0.0}) {
    Issue(cycles, {}, site).pipes().Enqueue(Pipe::kVector, cost::kScalarInstructionCycles);
  }
  Core& core = Start(mask, repeats, cost::kRepeatCycles, {dst.address, bits, src.address}, site);
  for (int64_t repeat = 0; repeat < repeats; ++repeat, bits += sizeof(uint64_t)) {
    if (repeat + 1 == repeats) mask = last_mask;
    CheckOverlap(dst, src, repeat, mask, site);
    const auto tainted = simd::Load<uint64_t>(core.Read(bits, sizeof(uint64_t)));
    const auto chosen = simd::Load<uint64_t>(bits);
    Lanes lanes = src.Read(core, repeat, mask, false);
    for (int64_t lane = 0; lane < mask; ++lane) {
      if ((chosen >> lane & 1) == 0) {
        lanes.bits[lane] = simd::Load<uint32_t>(&scalar);
        lanes.taints[lane] = 0;
      }
      if ((tainted >> lane & 1) != 0) lanes.taints[lane] |= kNeverWritten;
    }
    dst.Write(core, repeat, mask, lanes);
  }
}

}  // namespace emulator
