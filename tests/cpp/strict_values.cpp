// What calls compute, where the chip differs from plain C++.
#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

namespace {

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
#endif

}  // namespace

TEST(ACoreSaturatesUntilToldOtherwise) {
  Run([] {
    Expect(GetCtrlSpr<48, 48>() == 0, "a core starts without saturation");
    SetCtrlSpr<48, 48>(1);
    Expect(GetCtrlSpr<48, 48>() == 1, "the bit is not kept");
  });
}

#if ASCOPS_REGBASE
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
