// What the estimate charges for. This file's instructions are counted, as a kernel's are.
#include <string>

#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;
using emulator::Pipe;

namespace {

struct Cycles {
  double total, scalar, vector;
};

template <typename Kernel, typename Argument>
Cycles CyclesOf(Kernel kernel, const Argument& argument) {
  emulator::LaunchContext context;
  context.machine = TestedMachine();
  ASCOPS_START(kernel, 1, nullptr, &context, argument);
  Expect(context.refusal.empty(), context.refusal);
  const double mhz = context.machine.mhz;
  const auto& busy_us = context.report.busy_us;
  return {context.report.estimated_us * mhz, busy_us[static_cast<int>(Pipe::kScalar)] * mhz,
          busy_us[static_cast<int>(Pipe::kVector)] * mhz};
}

// What the kernel takes with `more` beyond what it takes with `fewer`.
template <typename Kernel>
Cycles Extra(Kernel kernel, int fewer, int more) {
  const Cycles less = CyclesOf(kernel, fewer);
  const Cycles most = CyclesOf(kernel, more);
  return {most.total - less.total, most.scalar - less.scalar, most.vector - less.vector};
}

void ExpectWithin(double cycles, double least, double most) {
  Expect(cycles > least - 1e-3 && cycles < most + 1e-3,
         "it takes " + std::to_string(cycles) + " cycles");
}

// Each line of the loop is a load, an operation and a store, which x86 can make one instruction.
template <bool kLong>
__attribute__((noinline)) void Compute(int rounds) {
  volatile uint32_t value = 1;
  for (int i = 0; i < rounds; ++i) {
    value = value + 1;
    if constexpr (kLong) {
      value = value ^ 2;
      value = value + 3;
      value = value ^ 4;
    }
  }
}

}  // namespace

TEST(ScalarCodeIsChargedByTheInstruction) {
  const double short_loop = Extra(Compute<false>, 1000, 2000).scalar;
  ExpectWithin(short_loop, 3000, 12000);
  ExpectWithin(Extra(Compute<true>, 1000, 2000).scalar - short_loop, 3000, 15000);
  ExpectWithin(Extra(Compute<false>, 1000, 2000).scalar, short_loop, short_loop);
}

TEST(TheEmulatorsOwnCodeIsNotCharged) {
  const auto fill = [](int count) { Duplicate(Tiles().a, 0.0F, count); };
  ExpectWithin(Extra(fill, 8, Tiles::kFloats).scalar, 0, 0);
}

TEST(LargeArgumentsTakeLongerToRead) {
  const auto nothing = [](const auto&) {};
  const double extra = CyclesOf(nothing, std::array<char, 11 * 64>{}).total -
                       CyclesOf(nothing, std::array<char, 64>{}).total;
  ExpectWithin(extra / emulator::cost::kScalarCacheMissCycles, 9.9, 10.1);
}

// The slow instructions cover the scalar code after them only as far as the queue reaches.
TEST(AFullQueueHoldsTheScalarUnitBack) {
  const auto kernel = [](int instructions) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 64 << 10);
    for (int i = 0; i < instructions; ++i) {
      Duplicate(buffer.Get<float>(), 0.0F, 16 << 10);
      PipeBarrier<PIPE_V>();
    }
    Compute<false>(20000);
  };
  const Cycles within = Extra(kernel, 5, 15);
  ExpectWithin(within.total, within.scalar, within.scalar);
  const Cycles beyond = Extra(kernel, 40, 50);
  ExpectWithin(beyond.total, beyond.vector, beyond.vector);
}

TEST(SelectOfAScalarIsThreeInstructions) {
  const auto kernel = [](int selects) {
    const Tiles t;
    const auto bits = t.b.ReinterpretCast<uint8_t>();
    selects != 0 ? Select(t.fresh, bits, t.a, 0.0F, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64)
                 : Muls(t.fresh, t.a, 2.0F, 64);
  };
  ExpectWithin(Extra(kernel, 0, 1).vector / emulator::cost::kVectorStartupCycles, 2, 2.1);
}

#if ASCOPS_REGBASE
__simd_vf__ static void LoadOften(float* from, int aligned, int unaligned) {
  Reg::RegTensor<float> lanes;
  for (int i = 0; i < aligned; ++i) Reg::LoadAlign(lanes, from);
  for (int i = 0; i < unaligned; ++i) Reg::Load(lanes, from);
}

TEST(RegisterFunctionsRunOnTheVectorPipe) {
  const Cycles aligned =
      Extra([](int n) { asc_vf_call<LoadOften>(Tiles().a.GetPhyAddr(), n, 0); }, 100, 200);
  const Cycles unaligned =
      Extra([](int n) { asc_vf_call<LoadOften>(Tiles().a.GetPhyAddr(), 0, n); }, 100, 200);
  ExpectWithin(aligned.scalar, 0, 0);
  ExpectWithin(aligned.vector, 100, 100);
  ExpectWithin(unaligned.vector, 200, 200);
}
#else
TEST(BlocksInOneBankGroupTakeTurns) {
  const auto kernel = [](int block_stride) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 64 << 10);
    const LocalTensor<float> tile = buffer.Get<float>();
    Duplicate(tile, 0.0F, 16 << 10);
    PipeBarrier<PIPE_V>();
    Muls(tile[8 << 10], tile, 2.0F, uint64_t{64}, 10,
         {1, static_cast<uint16_t>(block_stride), 8, 1});
  };
  ExpectWithin(Extra(kernel, 1, 17).vector, 0, 0);
  ExpectWithin(Extra(kernel, 1, 4).vector, 10, 10);
  ExpectWithin(Extra(kernel, 1, 16).vector, 70, 70);
}
#endif
