// Rules of the cube unit: its buffers, loads, Mmad and Fixpipe.
#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

namespace {

constexpr uint32_t kOperandBytes = 4096;
constexpr uint32_t kSumBytes = 32768;

template <TPosition position, typename T>
struct Stage {
  Stage(TPipe& pipe, uint32_t bytes) {
    pipe.InitBuffer(queue, 1, bytes);
    tensor = queue.template AllocTensor<T>();
  }
  ~Stage() { queue.FreeTensor(tensor); }

  // Hands the tensor to the pipe that reads it.
  void Pass() {
    queue.EnQue(tensor);
    tensor = queue.template DeQue<T>();
  }

  TQue<position, 1> queue;
  LocalTensor<T> tensor;
};

Nd2NzParams Rows(int64_t rows, int64_t columns) { return {1, rows, columns, 0, columns, 16, 1, 0}; }
FixpipeParamsV220 Sums(int64_t rows, int64_t columns) { return {columns, rows, 16, columns}; }

// An image of 4 x 8 pixels and 32 channels, of which a fractal is loaded.
LoadData3DParamsV2<half> Image() {
  LoadData3DParamsV2<half> params;
  params.l1H = 4;
  params.l1W = 8;
  params.channelSize = 32;
  params.mExtension = params.kExtension = 16;
  if (emulator::kRegBase) SetLoadDataRepeatWithStride({1});
  return params;
}

// One tensor at each step of a product. The methods run the product up to a step.
struct Cube {
  Cube() { SetCtrlSpr<48, 48>(1); }

  void Zero() {
    InitConstValue(l1.tensor.ReinterpretCast<uint32_t>(), {1, kOperandBytes / 32, 0, 0});
    l1.Pass();
  }
  void Load() {
    LoadData(a.tensor, l1.tensor, LoadData2DParams{kOperandBytes / 512, 1, 0});
    LoadData(b.tensor, l1.tensor, LoadData2DParams{kOperandBytes / 512, 1, 0});
    a.Pass();
    b.Pass();
  }
  void Multiply(const MmadParams& params = {16, 16, 16}) {
    Load();
    Mmad(c.tensor, a.tensor, b.tensor, params);
    c.Pass();
  }

  TPipe pipe;
  Stage<TPosition::A1, half> l1{pipe, kOperandBytes};
  Stage<TPosition::A2, half> a{pipe, kOperandBytes};
  Stage<TPosition::B2, half> b{pipe, kOperandBytes};
  Stage<TPosition::CO1, float> c{pipe, kSumBytes};
};

struct Loaded : Cube {
  Loaded() { Zero(), Load(); }
};

struct Multiplied : Cube {
  Multiplied() { Zero(), Multiply(); }
};

template <TPosition position>
void Reserve(uint32_t bytes) {
  TPipe pipe;
  TBuf<position> buffer;
  REFUSED(pipe.InitBuffer(buffer, bytes));
}

}  // namespace

// ---- Buffers ----

RULE(L1Overflows, "capacity", "L1 of 524288") { Reserve<TPosition::A1>((512 << 10) + wrong); }
RULE(L0AOverflows, "capacity", "L0A of 65536") { Reserve<TPosition::A2>((64 << 10) + wrong); }
RULE(L0BOverflows, "capacity", "L0B of 65536") { Reserve<TPosition::B2>((64 << 10) + wrong); }
RULE(L0COverflows, "capacity", "L0C of") {
  Reserve<TPosition::CO1>(((emulator::kRegBase ? 256 : 128) << 10) + wrong);
}

RULE_WITH(MoreBlocksThanCubeCores, "field-width", "the number of cube blocks",
          Setup().Blocks(TestedMachine().cube_cores + wrong)) {
  Reserve<TPosition::A1>(32);
}

RULE(UbOnACubeCore, "position", "different cores") {
  Cube t;
  TBuf<TPosition::VECCALC> ub;
  TBuf<TPosition::B1> l1;
  REFUSED(wrong ? t.pipe.InitBuffer(ub, 32) : t.pipe.InitBuffer(l1, 32));
}

RULE(ScalarOnACubeCore, "position", "scalars reach only UB") {
  Cube t;
  if (wrong) {
    REFUSED(t.c.tensor.SetValue(0, 1.0F));
  }
}

// ---- Into L1 ----

#if ASCOPS_REGBASE
RULE(TurnedCopyWithNoPitch, "field-width", "srcDValue is 0") {
  Cube t;
  REFUSED(DataCopy(t.l1.tensor, In<half>(), Dn2NzParams{1, 4, 16, 0, wrong ? 0U : 4U, 16, 1, 0}));
}
#else
RULE(TurnedCopyOnA2, "chip", "no DN2NZ") {
  Cube t;
  if (wrong) {
    REFUSED(DataCopy(t.l1.tensor, In<half>(), Dn2NzParams{1, 4, 16, 0, 4, 16, 1, 0}));
  }
}
#endif

#define ND2NZ_RULE(name, phrase, field, good, bad)      \
  RULE(name, "field-width", phrase) {                   \
    Cube t;                                             \
    Nd2NzParams params = Rows(1, 16);                   \
    params.field = wrong ? (bad) : (good);              \
    REFUSED(DataCopy(t.l1.tensor, In<half>(), params)); \
  }
ND2NZ_RULE(TooManyMatrices, "ndNum is 4096", ndNum, 1, 4096)
ND2NZ_RULE(MatricesTooFarApart, "srcNdMatrixStride is 65536", srcNdMatrixStride, 65535, 65536)
ND2NZ_RULE(CopiedMatricesTooFarApart, "dstNzMatrixStride is 16400", dstNzMatrixStride, 16384, 16400)
ND2NZ_RULE(TooManyRows, "nValue is 16385", nValue, 1, 16385)
ND2NZ_RULE(TooManyColumns, "dValue is 65536", dValue, 16, 65536)
ND2NZ_RULE(SourcePitchTooWide, "srcDValue is 65536", srcDValue, 65535, 65536)
ND2NZ_RULE(StripsTooFarApart, "dstNzC0Stride is 16385", dstNzC0Stride, 16384, 16385)
ND2NZ_RULE(RowsTooFarApart, "dstNzNStride is 16385", dstNzNStride, 16384, 16385)

RULE(StripsOverlap, "overlap", "strips of a copy into NZ") {
  Cube t;
  REFUSED(DataCopy(t.l1.tensor, In<half>(), Nd2NzParams{1, 4, 32, 0, 32, 4 - wrong, 1, 0}));
}

RULE(MatricesOverlap, "overlap", "strips of a copy into NZ") {
  Cube t;
  const Nd2NzParams params = {2, 4, 16, 0, 16, 16, 1, wrong ? 48 : 64};
  REFUSED(DataCopy(t.l1.tensor, In<half>(), params));
}

RULE(MatricesOffABlock, "alignment", "dstNzMatrixStride") {
  Cube t;
  REFUSED(DataCopy(t.l1.tensor, In<half>(), Nd2NzParams{2, 4, 16, 0, 16, 16, 1, 64 + wrong}));
}

RULE(MatrixCopiedIntoL0, "position", "needs a tensor in L1, not L0A") {
  Cube t;
  REFUSED(DataCopy(wrong ? t.a.tensor : t.l1.tensor, In<half>(), Rows(1, 16)));
}

RULE(MatrixCopiedOffABlock, "alignment", "boundary of 32") {
  Cube t;
  REFUSED(DataCopy(t.l1.tensor[wrong ? 8 : 16], In<half>(), Rows(1, 16)));
}

#define FILL_RULE(name, phrase, ...)                                                 \
  RULE(name, "field-width", phrase) {                                                \
    Cube t;                                                                          \
    REFUSED(InitConstValue(t.l1.tensor.ReinterpretCast<uint32_t>(), {__VA_ARGS__})); \
  }
FILL_RULE(FillRepeatsTooOften, "repeatTimes is 32768", wrong ? 32768 : 2, 1, 0, 0)
FILL_RULE(FillGapTooWide, "dstGap is 32768", 1, 1, 32767 + wrong, 0)
FILL_RULE(FillTooLong, "blockNum is 32768", 1, wrong ? 32768 : 1, 0, 0)

RULE(FillOfL0, "position", "InitConstValue needs a tensor in L1") {
  Cube t;
  const auto words = (wrong ? t.b.tensor : t.l1.tensor).ReinterpretCast<uint32_t>();
  REFUSED(InitConstValue(words, {1, 1, 0, 0}));
}

// ---- Into L0 ----

#define LOAD_RULE(name, tag, phrase, ...) \
  RULE(name, tag, phrase) {               \
    Cube t;                               \
    t.Zero();                             \
    REFUSED(LoadData(__VA_ARGS__));       \
  }
#define LOAD_FIELD_RULE(name, phrase, ...) \
  LOAD_RULE(name, "field-width", phrase, t.a.tensor, t.l1.tensor, __VA_ARGS__)

// clang-format off
LOAD_FIELD_RULE(TooManyFractals, "repeatTimes is 256", LoadData2DParams{wrong ? 256 : 1, 0, 0})
LOAD_FIELD_RULE(FractalsTooFarApart, "srcStride is 65536", LoadData2DParams{1, 65535 + wrong, 0})
LOAD_FIELD_RULE(GapTooWide, "dstGap is 65536", LoadData2DParams{1, 1, 65535 + wrong})
LOAD_RULE(GapLeavesTheBuffer, "local-bounds", "at offset 4096", t.a.tensor, t.l1.tensor, LoadData2DParams{2, 1, 6 + wrong})
LOAD_RULE(LoadFromL0, "position", "in L1, not L0B", t.a.tensor, wrong ? t.b.tensor : t.l1.tensor, LoadData2DParams{1, 1, 0})
LOAD_RULE(LoadIntoL1, "position", "in L0A, not L1", wrong ? t.l1.tensor : t.a.tensor, t.l1.tensor, LoadData2DParams{1, 1, 0})
LOAD_RULE(LoadOffAFractal, "alignment", "boundary of 512", t.a.tensor[wrong ? 16 : 256], t.l1.tensor, LoadData2DParams{1, 1, 0})
#if ASCOPS_REGBASE
LOAD_FIELD_RULE(TooManyBands, "mStep is 256", LoadData2DParamsV2{wrong ? 256 : 1, 1, 1, 1})
LOAD_FIELD_RULE(TooManyStrips, "kStep is 256", LoadData2DParamsV2{1, wrong ? 256 : 1, 1, 1})
LOAD_FIELD_RULE(SourceStripsTooFarApart, "srcStride is 65536", LoadData2DParamsV2{1, 1, 65535 + wrong, 1})
LOAD_FIELD_RULE(LoadedStripsTooFarApart, "dstStride is 65536", LoadData2DParamsV2{1, 1, 1, 65535 + wrong})
LOAD_RULE(HalfASquareOfFloats, "alignment", "even kStep", t.a.tensor.ReinterpretCast<float>(), t.l1.tensor.ReinterpretCast<float>(), LoadData2DParamsV2{1, 2 - wrong, 1, 1, true})
#endif
// clang-format on

#if ASCOPS_REGBASE
#define LOAD_IMAGE LoadDataWithStride
#else
#define LOAD_IMAGE LoadData
#endif
#define IMAGE_RULE(name, tag, phrase, field, good, bad)   \
  RULE(name, tag, phrase) {                               \
    Cube t;                                               \
    t.Zero();                                             \
    LoadData3DParamsV2<half> params = Image();            \
    params.field = wrong ? (bad) : (good);                \
    REFUSED(LOAD_IMAGE(t.a.tensor, t.l1.tensor, params)); \
  }
IMAGE_RULE(ImageTooTall, "field-width", "l1H is 32768", l1H, 32767, 32768)
IMAGE_RULE(ImageTooWide, "field-width", "l1W is 32768", l1W, 32767, 32768)
IMAGE_RULE(PadTooWide, "field-width", "padList is 256", padList[0], 255, 256)
IMAGE_RULE(StrideTooLong, "field-width", "strideW is 64", strideW, 63, 64)
IMAGE_RULE(FilterTooWide, "field-width", "filterW is 256", filterW, 3, 256)
IMAGE_RULE(DilationTooLong, "field-width", "dilationFilterH is 256", dilationFilterH, 255, 256)
IMAGE_RULE(RowsPastTheImage, "field-width", "mStartPt is 32", mStartPt, 16, 32)
IMAGE_RULE(TooManyImageRows, "field-width", "mExtension is 48", mExtension, 16, 48)
IMAGE_RULE(ChannelsPastTheImage, "field-width", "kExtension is 48", kExtension, 32, 48)
IMAGE_RULE(PartOfAFractal, "alignment", "whole fractals", kStartPt, 16, 8)
IMAGE_RULE(ImagePastItsBuffer, "local-bounds", "leaves a buffer", l1W, 8,
           (params.kStartPt = 16, 32))

RULE(ImageLoadOfTheOtherChip, "chip", "LoadDataWithStride") {
  Cube t;
  t.Zero();
  if (wrong == emulator::kRegBase) {
    REFUSED(LoadData(t.a.tensor, t.l1.tensor, Image()));
  } else {
    REFUSED(LoadDataWithStride(t.a.tensor, t.l1.tensor, Image()));
  }
}

RULE(LoadOfTheOtherChip, "chip", emulator::kRegBase ? "a dstStride of 2" : "A2 has no") {
  Cube t;
  t.Zero();
  LoadData3DParamsV2<half> image = Image();
  image.mExtension = wrong ? 32 : 16;
  if (emulator::kRegBase || !wrong) {
    REFUSED(LOAD_IMAGE(t.a.tensor, t.l1.tensor, image));
  } else {
    REFUSED(LoadData(t.a.tensor, t.l1.tensor, LoadData2DParamsV2{1, 1, 1, 1}));
  }
}

RULE(WrongLoadRepeat, emulator::kRegBase ? "field-width" : "chip", "dstStride") {
  if (emulator::kRegBase || wrong) {
    REFUSED(SetLoadDataRepeatWithStride({65535 + wrong}));
  }
}

RULE(LoadRacesTheCopyIn, "sync", "read on MTE1 after an earlier write on MTE2") {
  Cube t;
  DataCopy(t.l1.tensor, In<half>(), Rows(16, 16));
  if (!wrong) t.l1.Pass();
  REFUSED(LoadData(t.a.tensor, t.l1.tensor, LoadData2DParams{1, 1, 0}));
}

// ---- Mmad ----

#define MMAD_RULE(name, tag, phrase, ...) \
  RULE(name, tag, phrase) {               \
    Loaded t;                             \
    REFUSED(Mmad(__VA_ARGS__));           \
  }
#define MMAD_FIELD_RULE(name, phrase, ...) \
  MMAD_RULE(name, "field-width", phrase, t.c.tensor, t.a.tensor, t.b.tensor, {__VA_ARGS__})

MMAD_FIELD_RULE(OneRow, "plain vector) is 1", 2 - wrong, 16, 16)
MMAD_FIELD_RULE(ProductTooTall, "is 4096", wrong ? 4096 : 16, 16, 16)
MMAD_FIELD_RULE(ProductTooWide, "n is 4096", 16, wrong ? 4096 : 16, 16)
MMAD_FIELD_RULE(ProductTooDeep, "k is 4096", 16, 16, wrong ? 4096 : 16)
// clang-format off
MMAD_RULE(LeftInL0B, "position", "in L0A, not L0B", t.c.tensor, wrong ? t.b.tensor : t.a.tensor, t.b.tensor, {16, 16, 16})
MMAD_RULE(RightInL0A, "position", "in L0B, not L0A", t.c.tensor, t.a.tensor, wrong ? t.a.tensor : t.b.tensor, {16, 16, 16})
MMAD_RULE(SumsInL1, "position", "in L0C, not L1", wrong ? t.l1.tensor.ReinterpretCast<float>() : t.c.tensor, t.a.tensor, t.b.tensor, {16, 16, 16})
MMAD_RULE(SumsOffASquare, "alignment", "boundary of 1024", t.c.tensor[wrong ? 16 : 256], t.a.tensor, t.b.tensor, {16, 16, 16})
// clang-format on

#if ASCOPS_REGBASE
RULE(AlignedDepthOnThe950, "chip", "no kDirectionAlign") {
  Loaded t;
  REFUSED(Mmad(t.c.tensor, t.a.tensor, t.b.tensor, {16, 16, 16, true, wrong}));
}
#endif

RULE(Hf32LeftEnabled, "leak", "HF32 is never disabled") {
  REFUSED(SetHF32Mode(HF32Mode::ENABLE));
  if (!wrong) SetHF32Mode(HF32Mode::DISABLE);
}

RULE(Hf32WithNoRoundingMode, "rounding", "SetHF32TransMode") {
  Loaded t;
  SetHF32Mode(HF32Mode::ENABLE);
  if (!wrong) SetHF32TransMode(HF32TransMode::NEAREST_EVEN);
  const auto a = t.a.tensor.ReinterpretCast<float>();
  REFUSED(Mmad(t.c.tensor, a, t.b.tensor.ReinterpretCast<float>(), {16, 16, 8}));
  SetHF32Mode(HF32Mode::DISABLE);
}

RULE(SaturatingProduct, "rounding", "saturate") {
  Loaded t;
  SetCtrlSpr<48, 48>(!wrong);
  REFUSED(Mmad(t.c.tensor, t.a.tensor, t.b.tensor, {16, 16, 16}));
}

RULE(SmallProductsWithNoBarrier, "sync", "write on M after an earlier write on M") {
  Loaded t;
  Mmad(t.c.tensor, t.a.tensor, t.b.tensor, {48, 48, 16});
  if (!wrong) PipeBarrier<PIPE_M>();
  REFUSED(Mmad(t.c.tensor, t.a.tensor, t.b.tensor, {48, 48, 16, false}));
}

RULE(TenSquaresNeedNoBarrier, "sync", "write on M after an earlier write on M") {
  Loaded t;
  Mmad(t.c.tensor, t.a.tensor, t.b.tensor, {32, 80 - wrong, 16});
  REFUSED(Mmad(t.c.tensor, t.a.tensor, t.b.tensor, {32, 80 - wrong, 16, false}));
}

// ---- Fixpipe ----

#define FIXPIPE_RULE(name, tag, phrase, ...)         \
  RULE_WITH(name, tag, phrase, Setup().Output(16)) { \
    Multiplied t;                                    \
    REFUSED(Fixpipe(__VA_ARGS__));                   \
  }
#define FIXPIPE_FIELD_RULE(name, phrase, ...) \
  FIXPIPE_RULE(name, "field-width", phrase, Out(), t.c.tensor, {__VA_ARGS__})

FIXPIPE_FIELD_RULE(StoreTooWide, "nSize is 4096", wrong ? 4096 : 4, 1, 16, 4)
FIXPIPE_FIELD_RULE(StoreTooTall, "mSize is 65536", 4, wrong ? 65536 : 1, 16, 4)
FIXPIPE_FIELD_RULE(SumStripsTooFarApart, "srcStride is 65536", 4, 1, 65535 + wrong, 4)
FIXPIPE_FIELD_RULE(StoreWithNoPitch, "dstStride is 0", 4, 1, 16, wrong ? 0 : 4)
// clang-format off
FIXPIPE_RULE(HalfWithNoConversion, "rounding", "quantPre", Out<half>(), t.c.tensor, {8, 1, 16, 8, wrong ? NoQuant : F322F16})
FIXPIPE_RULE(Bfloat16RoundedAsHalf, "rounding", "quantPre", Out<bfloat16_t>(), t.c.tensor, {8, 1, 16, 8, wrong ? F322F16 : F322BF16})
FIXPIPE_RULE(StoreFromL1, "position", "in L0C, not L1", Out(), wrong ? t.l1.tensor.ReinterpretCast<float>() : t.c.tensor, Sums(1, 4))
FIXPIPE_RULE(StoreOffARow, "alignment", "boundary of 64", Out(), t.c.tensor[wrong ? 8 : 16], Sums(1, 4))
// clang-format on

RULE_WITH(SaturatingStore, "rounding", "saturate", Setup().Output(16)) {
  Multiplied t;
  SetCtrlSpr<48, 48>(!wrong);
  REFUSED(Fixpipe(Out<half>(), t.c.tensor, {8, 1, 16, 8, F322F16}));
}

RULE_WITH(StoreRacesTheProduct, "sync", "read on FIX after an earlier write on M",
          Setup().Output(16)) {
  Loaded t;
  Mmad(t.c.tensor, t.a.tensor, t.b.tensor, {16, 16, 16});
  if (!wrong) t.c.Pass();
  REFUSED(Fixpipe(Out(), t.c.tensor, Sums(1, 4)));
}

// Three rows are copied in. They serve as the rows of A, and as the columns of B.
#define UNDEFINED_RULE(name, m, n)                                               \
  RULE_WITH(name, "undefined", "never written", Setup().Output(4 * (m) * (n))) { \
    Cube t;                                                                      \
    DataCopy(t.l1.tensor, In<half>(), Rows(3, 16));                              \
    t.l1.Pass();                                                                 \
    t.Multiply();                                                                \
    REFUSED(Fixpipe(Out(), t.c.tensor, Sums(m, n)));                             \
  }
UNDEFINED_RULE(UncopiedRowOfA, 3 + wrong, 3)
UNDEFINED_RULE(UncopiedColumnOfB, 3, 3 + wrong)

RULE_WITH(RowBeyondTheProduct, "undefined", "never written", Setup().Output(48)) {
  Cube t;
  t.Zero();
  t.Multiply({3 - wrong, 16, 16});
  REFUSED(Fixpipe(Out(), t.c.tensor, Sums(3, 4)));
}

RULE_WITH(AddingToUnwrittenSums, "undefined", "never written", Setup().Output(16)) {
  Cube t;
  t.Zero();
  t.Multiply({16, 16, 16, !wrong});
  REFUSED(Fixpipe(Out(), t.c.tensor, Sums(1, 4)));
}
