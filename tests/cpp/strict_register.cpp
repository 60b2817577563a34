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

__simd_vf__ void SetIndex(uint32_t index) {
  Reg::RegTensor<uint32_t> lanes;
  REFUSED(Reg::Duplicate(lanes, index));
}

__simd_vf__ void LoadFrom(float* from) {
  Reg::RegTensor<float> lanes;
  REFUSED(Reg::Load(lanes, from));
}

template <typename T, Reg::LoadDist dist>
__simd_vf__ void LoadAligned(T* from) {
  Reg::RegTensor<T> lanes;
  REFUSED(Reg::LoadAlign<T, dist>(lanes, from));
}

template <typename T, Reg::StoreDist dist, typename Lane>
__simd_vf__ void StoreAligned(T* to, uint32_t count) {
  Reg::RegTensor<T> lanes;
  Reg::MaskReg mask = Reg::UpdateMask<Lane>(count);
  REFUSED(Reg::StoreAlign<T, dist>(to, lanes, mask));
}

// Every index is the float that `offsets` holds, read as an integer.
template <bool kBlocks>
__simd_vf__ void GatherFrom(float* from, float* offsets) {
  Reg::RegTensor<float> lanes;
  Reg::RegTensor<uint32_t> index;
  Reg::MaskReg all = Reg::CreateMask<float>();
  Reg::LoadAlign(index, reinterpret_cast<uint32_t*>(offsets));
  REFUSED(kBlocks ? Reg::GatherB(lanes, from, index, all) : Reg::Gather(lanes, from, index, all));
}

template <bool kBlocks>
void GatherAt(uint32_t offset, bool written = true) {
  Tiles t;
  if (written) Duplicate(t.fresh.ReinterpretCast<uint32_t>(), offset, 64);
  PipeBarrier<PIPE_V>();
  asc_vf_call<GatherFrom<kBlocks>>(t.a.GetPhyAddr(), t.fresh.GetPhyAddr());
}

// Stores ones, chosen by comparing what `compared` holds.
__simd_vf__ void SelectBy(float* to, float* ones, float* compared, bool stores_by_result) {
  Reg::RegTensor<float> lanes, other;
  Reg::MaskReg all = Reg::CreateMask<float>();
  Reg::MaskReg result;
  Reg::LoadAlign(lanes, ones);
  Reg::LoadAlign(other, compared);
  Reg::Compare<float, CMPMODE::GT>(result, other, lanes, all);
  Reg::Or(result, result, result, all);
  Reg::Select(lanes, lanes, lanes, result);
  REFUSED(Reg::StoreAlign(to, lanes, stores_by_result ? result : all));
}

constexpr auto kUnpack = Reg::LoadDist::DIST_UNPACK_B16;
constexpr auto kPack = Reg::StoreDist::DIST_PACK_B32;
constexpr auto kPlain = Reg::StoreDist::DIST_NORM;

half* Halves(const LocalTensor<float>& tensor) {
  return tensor.ReinterpretCast<half>().GetPhyAddr();
}

__simd_vf__ void MultiplyAdd(float* sums, float* factors, float* to) {
  Reg::RegTensor<float> sum, factor;
  Reg::MaskReg all = Reg::CreateMask<float>();
  Reg::Load(sum, sums);
  Reg::Load(factor, factors);
  Reg::MulAddDst(sum, factor, factor, all);
  Reg::Store(to, sum, 8);
}

__simd_vf__ void Repack(half* to, half* from) {
  Reg::RegTensor<half> lanes;
  Reg::MaskReg all = Reg::CreateMask<float>();
  Reg::LoadAlign<half, kUnpack>(lanes, from);
  Reg::StoreAlign<half, kPack>(to, lanes, all);
}

__simd_vf__ void FillTensor(const LocalTensor<float>* tensor) {
  REFUSED(Duplicate(*tensor, 2.0F, 8));
}

}  // namespace

RULE(RegisterCallOutsideAFunction, "function", "outside asc_vf_call") {
  Tiles t;
  wrong ? LoadFrom(t.a.GetPhyAddr()) : asc_vf_call<LoadFrom>(t.a.GetPhyAddr());
}

RULE(DuplicateOfAnIndexOutsideAFunction, "function", "outside asc_vf_call") {
  Tiles t;
  wrong ? SetIndex(7) : asc_vf_call<SetIndex>(7U);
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

RULE(AlignedLoadOffItsBlock, "alignment", "16 bytes past a boundary of 32") {
  Tiles t;
  asc_vf_call<LoadAligned<float, Reg::LoadDist::DIST_NORM>>(t.a[wrong ? 4 : 8].GetPhyAddr());
}

RULE(UnpackingLoadOffItsBlock, "alignment", "16 bytes past a boundary of 32") {
  Tiles t;
  asc_vf_call<LoadAligned<half, kUnpack>>(Halves(t.a[wrong ? 4 : 8]));
}

RULE(UnpackingLoadPastItsBuffer, "local-bounds", "an access of 128 bytes") {
  Tiles t;
  asc_vf_call<LoadAligned<half, kUnpack>>(Halves(t.a[Tiles::kFloats - (wrong ? 24 : 32)]));
}

RULE(AlignedStoreOffItsBlock, "alignment", "16 bytes past a boundary of 32") {
  Tiles t;
  asc_vf_call<StoreAligned<float, kPlain, float>>(t.a[wrong ? 4 : 8].GetPhyAddr(), 8);
}

RULE(PackingStoreOffItsBlock, "alignment", "16 bytes past a boundary of 32") {
  Tiles t;
  asc_vf_call<StoreAligned<half, kPack, float>>(Halves(t.a[wrong ? 4 : 8]), 8);
}

RULE(AlignedStorePastItsBuffer, "local-bounds", "an access of 34 bytes") {
  Tiles t;
  asc_vf_call<StoreAligned<half, kPlain, half>>(Halves(t.a[Tiles::kFloats - 8]), 16 + wrong);
}

RULE(PackingStorePastItsBuffer, "local-bounds", "an access of 34 bytes") {
  Tiles t;
  asc_vf_call<StoreAligned<half, kPack, float>>(Halves(t.a[Tiles::kFloats - 8]), 16 + wrong);
}

RULE(StoreUnderAMaskOfOtherLanes, "dtype", "16-bit lanes has a mask of 32-bit") {
  Tiles t;
  wrong ? asc_vf_call<StoreAligned<half, kPlain, float>>(Halves(t.a), 8)
        : asc_vf_call<StoreAligned<half, kPack, float>>(Halves(t.a), 8);
}

RULE_WITH(RepackingOfUnwrittenElements, "undefined", "never written", Setup().Output(128)) {
  Tiles t;
  Duplicate(t.fresh.ReinterpretCast<uint16_t>(), uint16_t{1}, 64 - wrong);
  PipeBarrier<PIPE_V>();
  asc_vf_call<Repack>(Halves(t.b), Halves(t.fresh));
  Order<HardEvent::V_MTE3>();
  REFUSED(DataCopyPad(Out(), t.b, OneBurst(128)));
}

RULE_WITH(RegisterProductAddedToUnwrittenSums, "undefined", "never written", Setup().Output(32)) {
  Tiles t;
  asc_vf_call<MultiplyAdd>((wrong ? t.fresh : t.a).GetPhyAddr(), t.a.GetPhyAddr(),
                           t.b.GetPhyAddr());
  Order<HardEvent::V_MTE3>();
  REFUSED(DataCopyPad(Out(), t.b, OneBurst(32)));
}

RULE(GatherPastItsBuffer, "local-bounds", "leaves a buffer") { GatherAt<false>(255 + wrong); }
RULE(GatherAtUndefinedIndices, "undefined", "never written") { GatherAt<false>(0, !wrong); }
RULE(GatherBOfPartOfABlock, "alignment", "boundary of 32") { GatherAt<true>(wrong ? 16 : 32); }

RULE(UnalignedLoadOfAnElementForEachBlock, "alignment", "boundary of 32") {
  Tiles t;
  asc_vf_call<LoadAligned<float, Reg::LoadDist::DIST_E2B_B32>>(t.a[wrong ? 4 : 8].GetPhyAddr());
}

RULE(StoreUnderAComparisonsMask, "dtype", "has a mask of") {
  Tiles t;
  asc_vf_call<SelectBy>(t.b.GetPhyAddr(), t.a.GetPhyAddr(), t.a.GetPhyAddr(), wrong);
}

RULE_WITH(SelectByUnwrittenValues, "undefined", "never written", Setup().Output(32)) {
  Tiles t;
  asc_vf_call<SelectBy>(t.b.GetPhyAddr(), t.a.GetPhyAddr(), (wrong ? t.fresh : t.a).GetPhyAddr(),
                        false);
  Order<HardEvent::V_MTE3>();
  REFUSED(DataCopyPad(Out(), t.b, OneBurst(32)));
}
