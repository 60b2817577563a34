// Rules of the memory-based vector instructions.
#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

namespace {

template <typename T>
LocalTensor<T> As(const LocalTensor<float>& tensor) {
  return tensor.ReinterpretCast<T>();
}

struct BlockLists {
  BlockLists(const LocalTensor<float>& dst, const LocalTensor<float>& src) {
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) {
      to[i] = reinterpret_cast<uint64_t>(dst[8 * i].GetPhyAddr());
      from[i] = reinterpret_cast<uint64_t>(src[8 * i].GetPhyAddr());
    }
  }
  uint64_t to[NCHW_CONV_ADDR_LIST_SIZE];
  uint64_t from[NCHW_CONV_ADDR_LIST_SIZE];
};

}  // namespace

RULE(UnalignedOperand, "alignment", "16 bytes past a boundary of 32") {
  Tiles t;
  REFUSED(Add(t.fresh, t.a, t.b[wrong ? 4 : 8], 8));
}

RULE(OperandsOverlapInPart, "overlap", "overlap in part") {
  Tiles t;
  REFUSED(Muls(t.a[wrong ? 8 : 0], t.a, 2.0F, 64));
}

RULE(RepeatReadsAnEarlierOnesOutput, "overlap", "its own output") {
  Tiles t;
  REFUSED(Muls(t.a[wrong ? 64 : 128], t.a, 2.0F, 128));
}

RULE(AccumulationThroughTheFirstSource, "overlap", "its own output") {
  Tiles t;
  const BinaryRepeatParams params{1, 1, 1, 0, wrong ? 0 : 8, wrong ? 8 : 0};
  REFUSED(Add(t.a, wrong ? t.a : t.b, wrong ? t.b : t.a, 64, 2, params));
}

RULE(TransposeInPlace, "overlap", "its own output") {
  Tiles t;
  BlockLists lists(wrong ? t.a : t.b, t.a);
  REFUSED(TransDataTo5HD<float>(lists.to, lists.from, {false, false, 1, 0, 0}));
}

RULE(Bfloat16Add, "dtype", "Add") {
  Tiles t;
  const auto narrow = As<bfloat16_t>(t.a);
  REFUSED(wrong ? Add(narrow, narrow, narrow, 8) : Add(t.a, t.a, t.a, 8));
}

RULE(HalfDiv, "dtype", "Div") {
  Tiles t;
  const auto narrow = As<half>(t.a);
  REFUSED(wrong ? Div(narrow, narrow, narrow, 8) : Div(t.a, t.a, t.a, 8));
}

template <typename T>
static void SumOfOneRepeat(const Tiles& t) {
  REFUSED(WholeReduceSum(As<T>(t.b), As<T>(t.a), 64, 1, 1, 1, 8));
}
RULE(HalfSum, "dtype", "WholeReduceSum") {
  (wrong ? SumOfOneRepeat<half> : SumOfOneRepeat<float>)(Tiles());
}

template <typename To, typename From>
static void Convert(RoundMode mode) {
  Tiles t;
  REFUSED(Cast(As<To>(t.fresh), As<From>(t.a), mode, 8));
}
RULE(CastBetweenNarrowTypes, "dtype", "Cast") {
  (wrong ? Convert<bfloat16_t, half> : Convert<bfloat16_t, float>)(RoundMode::CAST_RINT);
}
RULE(WideningCastThatRounds, "rounding", "widening") {
  Convert<float, half>(wrong ? RoundMode::CAST_RINT : RoundMode::CAST_NONE);
}
RULE(Bfloat16CastThatDoesNotRound, "rounding", "explicit rounding mode") {
  Convert<bfloat16_t, float>(wrong ? RoundMode::CAST_NONE : RoundMode::CAST_RINT);
}
RULE(IntegerCastThatRounds, "rounding", "between int64 and int32") {
  Convert<int32_t, int64_t>(wrong ? RoundMode::CAST_RINT : RoundMode::CAST_NONE);
}

// The correct twin takes the last value that the field holds, and the wrong kernel the next.
#define FIELD(name, field, last, next, ...)      \
  RULE(name, "field-width", "] " field " is ") { \
    Tiles t;                                     \
    [[maybe_unused]] BlockLists lists(t.b, t.a); \
    const int32_t n = wrong ? (next) : (last);   \
    REFUSED(__VA_ARGS__);                        \
  }

// A2 does nothing for a count of 0. The 950 does not promise that.
constexpr int kLeast = emulator::kRegBase ? 1 : 0;

FIELD(CountTooSmall, "count", kLeast, kLeast - 1, Muls(t.b, t.a, 2.0F, n))
FIELD(TooFewRepeats, "the repeat count", kLeast, kLeast - 1, Duplicate(t.b, 2.0F, 8, n, 1, 8))
FIELD(TooManyRepeats, "the repeat count", 255, 256, Duplicate(t.b, 2.0F, 8, n, 1, 0))
FIELD(EmptyMask, "the mask", 1, 0, Duplicate(t.b, 2.0F, n, 1, 1, 8))
FIELD(MaskTooWide, "the mask", 64, 65, Duplicate(t.b, 2.0F, n, 1, 1, 8))

FIELD(UnaryZeroBlockStride, "dstBlkStride", 1, 0, Muls(t.b, t.a, 2.0F, 8, 1, {n, 1, 8, 8}))
FIELD(UnaryDstBlock, "dstBlkStride", 65535, 65536, Muls(t.b, t.a, 2.0F, 8, 1, {n, 1, 8, 8}))
FIELD(UnarySrcBlock, "srcBlkStride", 65535, 65536, Muls(t.b, t.a, 2.0F, 8, 1, {1, n, 8, 8}))
FIELD(UnaryDstRepeat, "dstRepStride", 255, 256, Axpy(t.b, t.a, 2.0F, 8, 1, {1, 1, n, 8}))
FIELD(UnarySrcRepeat, "srcRepStride", 255, 256, Axpy(t.b, t.a, 2.0F, 8, 1, {1, 1, 8, n}))

FIELD(BinaryZeroBlockStride, "dstBlkStride", 1, 0, Add(t.b, t.a, t.a, 8, 1, {n, 1, 1, 8, 8, 8}))
FIELD(BinaryDstBlock, "dstBlkStride", 255, 256, Add(t.b, t.a, t.a, 8, 1, {n, 1, 1, 8, 8, 8}))
FIELD(BinarySrc0Block, "src0BlkStride", 255, 256, Add(t.b, t.a, t.a, 8, 1, {1, n, 1, 8, 8, 8}))
FIELD(BinarySrc1Block, "src1BlkStride", 255, 256, Add(t.b, t.a, t.a, 8, 1, {1, 1, n, 8, 8, 8}))
FIELD(BinaryDstRepeat, "dstRepStride", 255, 256, Add(t.b, t.a, t.a, 8, 1, {1, 1, 1, n, 8, 8}))
FIELD(BinarySrc0Repeat, "src0RepStride", 255, 256, Add(t.b, t.a, t.a, 8, 1, {1, 1, 1, 8, n, 8}))
FIELD(BinarySrc1Repeat, "src1RepStride", 255, 256, Add(t.b, t.a, t.a, 8, 1, {1, 1, 1, 8, 8, n}))

FIELD(SumDstRepeat, "dstRepStride", 65535, 65536, WholeReduceSum(t.b, t.a, 8, 1, n, 1, 8))
FIELD(SumSrcBlock, "srcBlkStride", 65535, 65536, WholeReduceSum(t.b, t.a, 8, 1, 1, n, 8))
FIELD(SumSrcRepeat, "srcRepStride", 65535, 65536, WholeReduceSum(t.b, t.a, 8, 1, 1, 1, n))

static void Transpose(BlockLists& lists, int repeats, int dst_stride, int src_stride) {
  const TransDataTo5HDParams params{false, false, repeats, dst_stride, src_stride};
  REFUSED(TransDataTo5HD<float>(lists.to, lists.from, params));
}
FIELD(TransposeRepeats, "repeatTimes", 255, 256, Transpose(lists, n, 0, 0))
FIELD(TransposeDstRepeat, "dstRepStride", 65535, 65536, Transpose(lists, 0, n, 0))
FIELD(TransposeSrcRepeat, "srcRepStride", 65535, 65536, Transpose(lists, 0, 0, n))

RULE(CompareOfPartOfARepeat, "alignment", "passes over the last 63") {
  Tiles t;
  REFUSED(Compare(As<uint8_t>(t.b), t.a, t.a, CMPMODE::GT, wrong ? 63 : 64));
}

RULE(NotEqualToFindNan, "chip", "NE is false for NaN") {
  Tiles t;
  REFUSED(Compare(As<uint8_t>(t.b), t.a, t.a, wrong ? CMPMODE::NE : CMPMODE::EQ, 64));
}

RULE(OrderOfIntegers, "dtype", "EQ only") {
  Tiles t;
  const auto mode = wrong ? CMPMODE::GT : CMPMODE::EQ;
  REFUSED(CompareScalar(As<uint8_t>(t.b), As<int32_t>(t.a), 0, mode, 64));
}

constexpr int kDense = 8;

RULE(SelectWithoutItsCompareRegister, "undefined", "needs a SetCmpMask") {
  Tiles t;
  SetCmpMask(t.a);
  // The usual Select uses that register too.
  if (wrong) Select(t.fresh[64], As<uint8_t>(t.b), t.a, 0.0F, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);
  SetVectorMask<float>(64);
  REFUSED(Select(t.fresh, As<uint8_t>(t.b), t.a, 1, {1, 1, 1, kDense, kDense, kDense}));
}

RULE(SelectWithAnotherInstructionsMask, "undefined", "no SetVectorMask") {
  Tiles t;
  SetCmpMask(t.a);
  SetVectorMask<float>(64);
  if (wrong) Muls(t.fresh[64], t.a, 2.0F, 8);
  REFUSED(Select(t.fresh, As<uint8_t>(t.b), t.a, 1, {1, 1, 1, kDense, kDense, kDense}));
}

RULE(SelectOfTensorsByUnalignedBits, "alignment", "8 bytes past a boundary of 32") {
  constexpr auto kMode = SELMODE::VSEL_TENSOR_TENSOR_MODE;
  Tiles t;
  const auto bits = reinterpret_cast<uint64_t>(t.b[wrong ? 2 : 8].GetPhyAddr());
  Duplicate(As<uint32_t>(t.fresh[64]), static_cast<uint32_t>(bits), 8);
  PipeBarrier<PIPE_V>();
  SetCmpMask(t.fresh[64]);
  SetVectorMask<float>(64);
  REFUSED((Select<float, kMode>(t.fresh, t.a, t.a, 1, {1, 1, 1, kDense, kDense, kDense})));
}

RULE(CompareRegisterFromUnwrittenMemory, "undefined", "SetCmpMask") {
  Tiles t;
  REFUSED(SetCmpMask(wrong ? t.fresh : t.a));
}

// Gathers eight blocks of `t.a`, all from one offset.
static void GatherBlocksAt(const LocalTensor<float>& dst, const Tiles& t, uint32_t offset,
                           bool written = true) {
  if (written) Duplicate(As<uint32_t>(t.fresh), offset, 8);
  PipeBarrier<PIPE_V>();
  REFUSED(Gatherb(As<uint32_t>(dst), As<uint32_t>(t.a), As<uint32_t>(t.fresh), 1, {1, kDense}));
}
RULE(GatherOfPartOfABlock, "alignment", "16 bytes past a boundary of 32") {
  Tiles t;
  GatherBlocksAt(t.b, t, wrong ? 16 : 32);
}
RULE(GatherOfBlocksAtUndefinedOffsets, "undefined", "Gatherb's offset") {
  Tiles t;
  GatherBlocksAt(t.b, t, 0, !wrong);
}
RULE(GatherOfBlocksFromItsOwnResult, "overlap", "its own output") {
  Tiles t;
  GatherBlocksAt(t.a, t, wrong ? 224 : 256);
}

RULE(BroadcastOverItsSource, "overlap", "its own output") {
  Tiles t;
  REFUSED(Brcb(As<uint32_t>(wrong ? t.a : t.b), As<uint32_t>(t.a), 1, {1, kDense}));
}

RULE(WideningCastInPlace, "overlap", "overlap in part") {
  Tiles t;
  REFUSED(Cast(As<int64_t>(wrong ? t.a : t.b), As<int32_t>(t.a), RoundMode::CAST_NONE, 8));
}

RULE(CastOfIntegersThatFloors, "rounding", "CAST_RINT only") {
  Convert<float, int32_t>(wrong ? RoundMode::CAST_FLOOR : RoundMode::CAST_RINT);
}

#if ASCOPS_REGBASE
RULE(UnalignedLongAdds, "alignment", "16 bytes past a boundary of 32") {
  Tiles t;
  REFUSED(Adds(As<int64_t>(t.b), As<int64_t>(t.a[wrong ? 4 : 8]), int64_t{1}, 8));
}
#else
RULE(LongAdds, "dtype", "no int64 Adds") {
  Tiles t;
  if (!wrong) return;
  REFUSED(Adds(As<int64_t>(t.b), As<int64_t>(t.a), int64_t{1}, 8));
}
#endif

RULE(ScalarCompareOfPartOfARepeat, "alignment", "passes over the last 1") {
  Tiles t;
  REFUSED(CompareScalar(As<uint8_t>(t.b), As<int32_t>(t.a), 0, CMPMODE::EQ, 64 + wrong));
}

// Gathers eight floats from `t.a`, all from one offset.
static void GatherAt(const LocalTensor<float>& dst, const Tiles& t, uint32_t offset,
                     bool written = true) {
  if (written) Duplicate(As<uint32_t>(t.fresh), offset, 8);
  PipeBarrier<PIPE_V>();
  REFUSED(Gather(dst, t.a, As<uint32_t>(t.fresh), 0, 8));
}
RULE(GatherOfPartOfAnElement, "alignment", "") {
  Tiles t;
  GatherAt(t.b, t, wrong ? 6 : 4);
}
RULE(GatherAtUndefinedOffsets, "undefined", "Gather's offset") {
  Tiles t;
  GatherAt(t.b, t, 0, !wrong);
}
RULE(GatherFromItsOwnResult, "overlap", "") {
  Tiles t;
  GatherAt(t.a, t, wrong ? 28 : 32);
}

RULE(SaturatingCast, "rounding", "saturate") {
  Tiles t;
  SetCtrlSpr<48, 48>(!wrong);
  REFUSED(Cast(t.fresh.ReinterpretCast<half>(), t.a, RoundMode::CAST_RINT, 8));
}

// The wrong kernel's source is half a block out of line.
#define SOURCE_RULE(name, ...)                                \
  RULE(name, "alignment", "16 bytes past a boundary of 32") { \
    Tiles t;                                                  \
    const auto src = t.a[wrong ? 4 : 8];                      \
    REFUSED(__VA_ARGS__);                                     \
  }

constexpr auto kScalarMode = SELMODE::VSEL_TENSOR_SCALAR_MODE;

// clang-format off
SOURCE_RULE(UnalignedMaxs, Maxs(t.b, src, 0.0F, 8))
SOURCE_RULE(UnalignedMins, Mins(t.b, src, 0.0F, 8))
SOURCE_RULE(UnalignedMin, Min(t.b, t.a, src, 8))
SOURCE_RULE(UnalignedIntegerMins, Mins(As<int32_t>(t.b), As<int32_t>(src), 1, 8))
SOURCE_RULE(UnalignedIntegerMuls, Muls(As<int32_t>(t.b), As<int32_t>(src), 1, 8))
SOURCE_RULE(UnalignedNot, Not(As<uint16_t>(t.b), As<uint16_t>(src), 8))
SOURCE_RULE(UnalignedAnd, And(As<uint16_t>(t.b), As<uint16_t>(t.a), As<uint16_t>(src), 8))
SOURCE_RULE(UnalignedAdds, Adds(t.b, src, 1.0F, 8))
SOURCE_RULE(UnalignedIntegerAdds, Adds(As<int32_t>(t.b), As<int32_t>(src), 1, 8))
SOURCE_RULE(UnalignedIntegerAdd, Add(As<int32_t>(t.b), As<int32_t>(t.a), As<int32_t>(src), 8))
SOURCE_RULE(UnalignedIndices, CreateVecIndex(src, 0.0F, 8))
SOURCE_RULE(UnalignedSelectBits, Select(t.fresh, As<uint8_t>(src), t.b, 0.0F, kScalarMode, 8))

FIELD(MulAddDstStride, "src1RepStride", 255, 256, MulAddDst(t.b, t.a, t.a, 8, 1, {1, 1, 1, 8, 8, n}))
// clang-format on

RULE(MulAddDstIntoOneRunTwice, "overlap", "its own output") {
  Tiles t;
  REFUSED(MulAddDst(t.b, t.a, t.a, 64, 2, {1, 1, 1, wrong ? 0 : 8, 8, 8}));
}

RULE_WITH(ProductAddedToUnwrittenSums, "undefined", "never written", Setup().Output(32)) {
  Tiles t;
  const auto sums = wrong ? t.fresh : t.b;
  MulAddDst(sums, t.a, t.a, 8, 1, {1, 1, 1, 8, 8, 8});
  Order<HardEvent::V_MTE3>();
  REFUSED(DataCopyPad(Out(), sums, OneBurst(32)));
}

RULE(IntegerMaxs, "dtype", "Maxs") {
  Tiles t;
  REFUSED(wrong ? Maxs(As<int32_t>(t.b), As<int32_t>(t.a), 0, 8) : Maxs(t.b, t.a, 0.0F, 8));
}

RULE(IndicesPastTheirBuffer, "local-bounds", "leaves a buffer of 1024 bytes") {
  Tiles t;
  REFUSED(CreateVecIndex(t.a, 0.0F, Tiles::kFloats + wrong));
}

RULE(SelectPastItsBuffer, "local-bounds", "leaves a buffer of 1024 bytes") {
  Tiles t;
  REFUSED(Select(t.fresh[8], As<uint8_t>(t.b), t.a, 0.0F, kScalarMode, 248 + wrong));
}

RULE(CastToIntegersThatDoesNotFloor, "rounding", "CAST_FLOOR only") {
  Convert<int32_t, float>(wrong ? RoundMode::CAST_NONE : RoundMode::CAST_FLOOR);
}
RULE(CastToWholeFloatsThatDoesNotFloor, "rounding", "CAST_FLOOR only") {
  Convert<float, float>(wrong ? RoundMode::CAST_RINT : RoundMode::CAST_FLOOR);
}
