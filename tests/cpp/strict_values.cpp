// What calls compute, where the chip differs from plain C++.
#include <cmath>

#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

namespace {

constexpr int64_t kBit48 = int64_t{1} << 48;

void Run(const std::function<void()>& kernel) {
  emulator::LaunchContext context;
  context.machine = TestedMachine();
  emulator::Launch(Setup().grid, &context, kernel);
  Expect(context.refusal.empty(), context.refusal);
}

#if ASCOPS_REGBASE
__simd_vf__ void Divide(float* quotient, float dividend, float divisor) {
  Reg::RegTensor<float> left, right;
  Reg::MaskReg all = Reg::CreateMask<float>();
  Reg::Duplicate(left, dividend);
  Reg::Duplicate(right, divisor);
  Reg::Div(left, left, right, all);
  Reg::Store(quotient, left, 1);
}

__simd_vf__ void WidenAndNarrow(float* wide, bfloat16_t* to, bfloat16_t* from, uint32_t count) {
  Reg::RegTensor<bfloat16_t> lanes;
  Reg::MaskReg mask = Reg::UpdateMask<float>(count);
  Reg::LoadAlign<bfloat16_t, Reg::LoadDist::DIST_UNPACK_B16>(lanes, from);
  Reg::StoreAlign(wide, reinterpret_cast<Reg::RegTensor<float>&>(lanes), mask);
  Reg::StoreAlign<bfloat16_t, Reg::StoreDist::DIST_PACK_B32>(to, lanes, mask);
}
#endif

}  // namespace

TEST(ACoreSaturatesUntilToldOtherwise) {
  Run([] {
    Expect(GetCtrlSpr<48, 48>() == 0, "a core starts without saturation");
    SetCtrlSpr<48, 48>(1);
    Expect(GetCtrlSpr<48, 48>() == 1, "the bit is not kept");
  });
}

TEST(TheBuiltInsShareTheSaturationBitWithSetCtrlSpr) {
  Run([] {
    const int64_t initial = get_ctrl();
    Expect((initial & kBit48) == 0, "a core starts with the bit set");
    set_ctrl(initial | kBit48);
    Expect(GetCtrlSpr<48, 48>() == 1, "set_ctrl does not set the bit");
    Expect(get_ctrl() == (initial | kBit48), "get_ctrl does not return what was written");
    SetCtrlSpr<48, 48>(0);
    Expect(get_ctrl() == initial, "SetCtrlSpr does not clear just its bit");
    SetCtrlSpr<48, 48>(1);
    set_ctrl(initial);
    Expect(GetCtrlSpr<48, 48>() == 0, "set_ctrl does not clear the bit");
  });
}

RULE(SaturationBitAboveOne, "field-width", "the saturation bit is 2") {
  REFUSED(SetCtrlSpr<48, 48>(1 + wrong));
}

RULE(NegativeSaturationBit, "field-width", "the saturation bit is -1") {
  REFUSED(SetCtrlSpr<48, 48>(wrong ? -1 : 0));
}

RULE(ControlWriteDropsTheOtherBits, "field-width", "set_ctrl changes bit 3 ") {
  REFUSED(set_ctrl((wrong ? 0 : get_ctrl()) | kBit48));
}

RULE(AnotherControlBitSetAndRestored, "field-width", "set_ctrl changes bit 47 ") {
  const int64_t before = get_ctrl();
  REFUSED(set_ctrl(before | kBit48 >> (wrong ? 1 : 0)));
  set_ctrl(before);
}

RULE(AnotherControlBitSetInADestructor, "field-width", "set_ctrl changes bit 49 ") {
  struct Guard {
    ~Guard() { REFUSED(set_ctrl(get_ctrl() | bit)); }
    int64_t bit;
  };
  const Guard guard{kBit48 << (wrong ? 1 : 0)};
}

#if ASCOPS_REGBASE
TEST(AlignedAccessesUnpackAndPackUnderTheirMask) {
  Run([] {
    Tiles t;
    auto* from = t.a.ReinterpretCast<bfloat16_t>().GetPhyAddr();
    auto* to = t.b.ReinterpretCast<bfloat16_t>().GetPhyAddr();
    const uint32_t* wide = t.fresh.ReinterpretCast<uint32_t>().GetPhyAddr();
    for (uint16_t i = 0; i < 64; ++i) from[i] = {i}, to[i] = {999};
    asc_vf_call<WidenAndNarrow>(t.fresh.GetPhyAddr(), to, from, 37);
    for (uint32_t i = 0; i < 64; ++i) {
      Expect(wide[i] == (i < 37 ? i : UINT32_MAX), "a lane is not its element, widened");
      Expect(to[i].bits == (i < 37 ? i : 999), "a packed element is not its lane's low half");
    }
  });
}

TEST(RegisterDivisionFlushesSubnormals) {
  Run([] {
    Tiles t;
    const auto quotient = [&](float dividend, float divisor) {
      asc_vf_call<Divide>(t.fresh.GetPhyAddr(), dividend, divisor);
      return *t.fresh.GetPhyAddr();
    };
    Expect(quotient(0x1p-125F, 2) == 0x1p-126F, "a normal quotient changes");
    Expect(quotient(0x1p-126F, 2) == 0, "a subnormal quotient is kept");
    Expect(quotient(0x1p-127F, 0.25F) == 0, "a subnormal dividend is kept");
    Expect(quotient(1, -0x1p-127F) == -INFINITY, "a subnormal divisor is kept");
  });
}
#endif
