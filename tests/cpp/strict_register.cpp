// Rules of register functions, which only the 950 has.
#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

namespace {

__simd_vf__ void Fill(float* to, uint32_t count) {
  Reg::RegTensor<float> lanes;
  Reg::Duplicate(lanes, 2.0F);
  REFUSED(Reg::Store(to, lanes, count));
}

__simd_vf__ void FillTwice(float* first, float* second) {
  Fill(first, 8);
  Fill(second, 8);
}

__simd_vf__ void FillAndCopy(float* to, float* filled, float* from) {
  Fill(filled, 8);
  Reg::RegTensor<float> lanes;
  Reg::Load(lanes, from);
  Reg::Store(to, lanes, 8);
}

__simd_vf__ void LoadFrom(float* from) {
  Reg::RegTensor<float> lanes;
  REFUSED(Reg::Load(lanes, from));
}

__simd_vf__ void FillTensor(const LocalTensor<float>* tensor) {
  REFUSED(Duplicate(*tensor, 2.0F, 8));
}

}  // namespace

RULE(RegisterCallOutsideAFunction, "function", "outside asc_vf_call") {
  Tiles t;
  wrong ? LoadFrom(t.a.GetPhyAddr()) : asc_vf_call<LoadFrom>(t.a.GetPhyAddr());
}

RULE(TensorCallInsideAFunction, "function", "only register calls") {
  Tiles t;
  wrong ? asc_vf_call<FillTensor>(&t.a) : FillTensor(&t.a);
}

RULE(StoreOfMoreThanARegister, "field-width", "count is 65") {
  Tiles t;
  asc_vf_call<Fill>(t.a.GetPhyAddr(), 64U + wrong);
}

RULE(RegisterLoadPastItsBuffer, "local-bounds", "an access of 256 bytes") {
  Tiles t;
  asc_vf_call<LoadFrom>(t.a[Tiles::kFloats - 64 + wrong].GetPhyAddr());
}

RULE(TwoStoresWithNoBarrier, "sync", "two register stores") {
  Tiles t;
  asc_vf_call<FillTwice>(t.a.GetPhyAddr(), t.a[8 - wrong].GetPhyAddr());
}

RULE_WITH(LoadAfterStoreWithNoBarrier, "undefined", "no LocalMemBar", Setup().Output(32)) {
  Tiles t;
  asc_vf_call<Fill>(t.a.GetPhyAddr(), 8);
  PipeBarrier<PIPE_V>();
  asc_vf_call<FillAndCopy>(t.b.GetPhyAddr(), t.a[8 - wrong].GetPhyAddr(), t.a.GetPhyAddr());
  Order<HardEvent::V_MTE3>();
  REFUSED(DataCopyPad(Out(), t.b, OneBurst(32)));
}
