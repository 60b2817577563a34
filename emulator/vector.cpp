#include "emulator/costs.h"
#include "emulator/vector_unit.h"

namespace emulator {
namespace {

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
  if (element_bytes == sizeof(int64_t)) {
    uint8_t* to = address + repeat * repeat_stride * kBlockBytes;
    uint8_t* taints = core.Write(to, count * sizeof(int64_t));
    for (uint32_t lane = 0; lane < count; ++lane) {
      simd::Store<int64_t>(to + lane * sizeof(int64_t), static_cast<int32_t>(lanes.bits[lane]));
      simd::Store(taints + lane * sizeof(int64_t), lanes.taints[lane] * uint64_t{0x100000001});
    }
    return;
  }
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

// A bank group serves one block a cycle, and a block stride can send several of a repeat to one.
static double BlocksInOneBankGroup(const Operand& operand, uint32_t lanes) {
  if (operand.address == nullptr || operand.block_stride <= 1) return 1;
  std::array<int, hardware::kUbBankGroups> blocks{};
  for (uint32_t block = 0; block * kBlockBytes < lanes * operand.element_bytes; ++block)
    ++blocks[block * operand.block_stride % hardware::kUbBankGroups];
  return *std::max_element(blocks.begin(), blocks.end());
}

void VectorInstruction::Run(uint32_t mask, int64_t repeats, uint32_t last_mask, Site site) const {
  // The chip's repeat is 256 bytes of the widest operand, where this one is 64 lanes.
  double cycles = std::max(dst.element_bytes, sources[0].element_bytes) / 4.0;
  cycles *= op == LaneOp::kDiv         ? cost::kDivideRepeatCycles
            : op == LaneOp::kMulAddDst ? cost::kMultiplyAddRepeatCycles
                                       : cost::kRepeatCycles;
  for (const Operand* operand : {&dst, &sources[0], &sources[1]})
    cycles = std::max(cycles, BlocksInOneBankGroup(*operand, mask));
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
              {Compute(op, inputs[0].bits, inputs[1].bits, before.bits),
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

void CheckAddToEach(const Operand& dst, const Operand& src, int64_t count, Site site) {
  constexpr double kCyclesPerRepeat = 4;  // Two integer additions, of two cycles each.
  CheckField(site, "count", count, 1, INT32_MAX);
  const int64_t bytes = count * dst.element_bytes;
  Core& core = Issue(kCyclesPerRepeat * static_cast<double>(bytes) / kRepeatBytes,
                     {dst.address, src.address}, site);
  CheckOverlap(dst, src, 0, count, site);
  const uint8_t* taints = core.Read(src.address, bytes);
  std::memmove(core.Write(dst.address, bytes), taints, bytes);
}

// The result has one bit for each lane, and so has its taint.
void CompareLanes(uint8_t* bits, const Operand& first, const Operand* second, int32_t scalar,
                  Comparison mode, int64_t count, Site site) {
  if (count % kRepeatLanes != 0)
    Refuse(site, "alignment", "a comparison passes over the last ", count % kRepeatLanes, " of ",
           count, " elements");
  Core& core = Start(kRepeatLanes, count / kRepeatLanes, cost::kRepeatCycles,
                     {bits, first.address, second != nullptr ? second->address : nullptr}, site);
  for (int64_t repeat = 0; repeat < count / kRepeatLanes; ++repeat, bits += sizeof(uint64_t)) {
    const Lanes left = first.Read(core, repeat, kRepeatLanes, false);
    const Lanes right = second != nullptr ? second->Read(core, repeat, kRepeatLanes, false)
                                          : Lanes{simd::U32{} + static_cast<uint32_t>(scalar)};
    const simd::I32 holds = mode == Comparison::kSameBits  ? left.bits == right.bits
                            : mode == Comparison::kGreater ? left.floats() > right.floats()
                                                           : left.floats() == right.floats();
    uint64_t result = 0;
    uint64_t tainted = 0;
    for (uint32_t lane = 0; lane < kRepeatLanes; ++lane) {
      result |= uint64_t{holds[lane] != 0} << lane;
      tainted |= uint64_t{(left.taints[lane] | right.taints[lane]) != 0} << lane;
    }
    simd::Store(core.Write(bits, sizeof(result)), tainted);
    simd::Store(bits, result);
  }
}

void CombineBits(uint8_t* dst, const uint8_t* first, const uint8_t* second, int64_t bytes,
                 Site site) {
  const int64_t repeats = (bytes + kRepeatBytes - 1) / kRepeatBytes;
  Core& core = Start(kRepeatLanes, repeats, cost::kRepeatCycles, {dst, first, second}, site);
  for (const uint8_t* source : {first, second != nullptr ? second : first})
    CheckOverlap({dst, 1, 1, 0}, {const_cast<uint8_t*>(source), 1, 1, 0}, 0, bytes, site);
  const uint8_t* first_taints = core.Read(first, bytes);
  const uint8_t* second_taints = second != nullptr ? core.Read(second, bytes) : first_taints;
  uint8_t* taints = core.Write(dst, bytes);
  for (int64_t i = 0; i < bytes; ++i) {
    taints[i] = first_taints[i] | second_taints[i];
    dst[i] = second != nullptr ? first[i] & second[i] : ~first[i];
  }
}

void FillBlocks(const Operand& dst, const uint8_t* src, const uint8_t* words, int64_t repeats,
                Site site) {
  const double cycles = src != nullptr ? cost::kBlockGatherRepeatCycles : cost::kRepeatCycles;
  Core& core = Start(kRepeatLanes, repeats, cycles, {dst.address, src, words}, site);
  constexpr uint32_t kBlocks = kRepeatBytes / kBlockBytes;
  for (int64_t repeat = 0; repeat < repeats; ++repeat, words += kBlockBytes) {
    Lanes lanes;
    // Writing first makes any overlap show up as a read of the instruction's own output.
    dst.Write(core, repeat, kRepeatLanes, lanes);
    const auto each = simd::Load<simd::Block>(words);
    const auto taints = simd::Load<simd::Block>(core.Read(words, kBlockBytes));
    for (uint32_t i = 0; i < kBlocks && src != nullptr; ++i) {
      if (taints[i] != 0) Refuse(site, "undefined", "Gatherb's offset ", i, " was never written");
      core.CheckAligned(src + each[i], kBlockBytes);
    }
    lanes.taints = simd::FromBlocks([&](uint32_t i) {
      return src != nullptr ? simd::Load<simd::Block>(core.Read(src + each[i], kBlockBytes))
                            : simd::Block{} + taints[i];
    });
    lanes.bits = simd::FromBlocks([&](uint32_t i) {
      return src != nullptr ? simd::Load<simd::Block>(src + each[i]) : simd::Block{} + each[i];
    });
    dst.Write(core, repeat, kRepeatLanes, lanes);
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

void LoadCompareRegister(const uint8_t* block, Site site) {
  Core& core = Issue(0, {block}, site);
  if (simd::Load<uint32_t>(core.Read(block, kBlockBytes / 2)) != 0)
    Refuse(site, "undefined", "SetCmpMask reads memory that holds no defined value");
  core.select_registers().compare = simd::Load<uint32_t>(block);
}

// It duplicates the scalar into scratch and loads that into the compare register, with a barrier
// after each.
void SpillScalar(Site site) {
  for (const double cycles : {cost::kRepeatCycles, 0.0}) {
    Issue(cycles, {}, site).pipes().Enqueue(Pipe::kVector, cost::kScalarInstructionCycles);
  }
  Core::Current().select_registers().compare.reset();
}

void SelectLanes(const Operand& dst, const uint8_t* bits, const Operand& src, const Operand* other,
                 uint32_t scalar, int64_t mask, int64_t repeats, int64_t last_mask, Site site) {
  Core& core =
      Start(mask, repeats, cost::kRepeatCycles,
            {dst.address, bits, src.address, other != nullptr ? other->address : nullptr}, site);
  for (int64_t repeat = 0; repeat < repeats; ++repeat, bits += sizeof(uint64_t)) {
    if (repeat + 1 == repeats) mask = last_mask;
    CheckOverlap(dst, src, repeat, mask, site);
    const auto tainted = simd::Load<uint64_t>(core.Read(bits, sizeof(uint64_t)));
    const auto chosen = simd::Load<uint64_t>(bits);
    Lanes lanes = src.Read(core, repeat, mask, false);
    if (other != nullptr) CheckOverlap(dst, *other, repeat, mask, site);
    const Lanes others =
        other != nullptr ? other->Read(core, repeat, mask, false) : Lanes{simd::U32{} + scalar};
    for (int64_t lane = 0; lane < mask; ++lane) {
      if ((chosen >> lane & 1) == 0) {
        lanes.bits[lane] = others.bits[lane];
        lanes.taints[lane] = others.taints[lane];
      }
      if ((tainted >> lane & 1) != 0) lanes.taints[lane] |= kNeverWritten;
    }
    dst.Write(core, repeat, mask, lanes);
  }
}

}  // namespace emulator
