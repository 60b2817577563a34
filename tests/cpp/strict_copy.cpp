// Rules of copies, global memory and launches.
#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

// CANN's replication pad loaded a short row as two whole edges, so its last rows left the tensor.
constexpr int kRows = 4;
constexpr int kWidth = 40;
RULE_WITH(PadReadsAShortRowPastTheTensor, "gm-bounds",
          "a read of 256 bytes at offset 480 leaves a tensor of 640",
          Setup().Input(kRows * kWidth * sizeof(float))) {
  constexpr int kEdge = 32;
  Tiles t;
  const int loaded = wrong ? 2 * kEdge : kWidth;
  for (int row = 0; row < kRows; ++row) {
    REFUSED(DataCopyPad(t.fresh, In()[row * kWidth], OneBurst(loaded * sizeof(float)), {}));
    PipeBarrier<PIPE_MTE2>();
  }
}

RULE_WITH(WritePastTheOutput, "gm-bounds", "a write of 36 bytes", Setup().Output(32)) {
  Tiles t;
  REFUSED(DataCopyPad(Out(), t.a, OneBurst(wrong ? 36 : 32)));
}

RULE_WITH(WriteToAnInput, "gm-bounds", "no output", Setup().Output(32)) {
  Tiles t;
  REFUSED(DataCopyPad(wrong ? In() : Out(), t.a, OneBurst(32)));
}

RULE(ReadOfAnOutput, "gm-bounds", "no input") {
  Tiles t;
  REFUSED(DataCopyPad(t.fresh, wrong ? Out() : In(), OneBurst(32), {}));
}

RULE_WITH(OutputWrittenTwice, "write-once", "byte 28 twice", Setup().Output(64)) {
  Tiles t;
  DataCopyPad(Out(), t.a, OneBurst(32));
  REFUSED(DataCopyPad(Out()[wrong ? 7 : 8], t.a, OneBurst(32)));
}

RULE_WITH(OutputLeftUnwritten, "write-once", "wrote 60 bytes", Setup().Output(64)) {
  Tiles t;
  DataCopyPad(Out(), t.a, OneBurst(wrong ? 60 : 64));
}

RULE_WITH(TwoCoresWriteOneByte, "core-race", "cores 0 and 1", Setup().Output(64).Blocks(2)) {
  Tiles t;
  REFUSED(DataCopyPad(Out()[GetBlockIdx() * (wrong ? 7 : 8)], t.a, OneBurst(32)));
}

RULE_WITH(UnwrittenBytesReachAnOutput, "undefined", "never written", Setup().Output(64)) {
  Tiles t;
  Duplicate(t.fresh, 0.0F, wrong ? 15 : 16);
  PipeBarrier<PIPE_V>();
  Muls(t.a, t.fresh, 0.0F, 16);
  Order<HardEvent::V_MTE3>();
  REFUSED(DataCopyPad(Out(), t.a, OneBurst(64)));
}

RULE_WITH(CopyFillerReachesAnOutput, "undefined", "filler", Setup().Output(4)) {
  Tiles t;
  DataCopyPad(t.a, In(), OneBurst(5 * sizeof(float)), {});
  Order<HardEvent::MTE2_V>();
  WholeReduceSum(t.b, t.a, wrong ? 8 : 5, 1, 1, 1, 8);
  Order<HardEvent::V_MTE3>();
  REFUSED(DataCopyPad(Out(), t.b, OneBurst(4)));
}

RULE(CopyToAnUnalignedTile, "alignment", "4 bytes past a boundary of 32") {
  Tiles t;
  REFUSED(DataCopyPad(t.fresh[wrong ? 9 : 8], In(), OneBurst(32), {}));
}

RULE(CopyOfPartOfAnElement, "alignment", "whole number of elements") {
  Tiles t;
  REFUSED(DataCopyPad(t.fresh, In(), OneBurst(wrong ? 6 : 4), {}));
}

RULE_WITH(TooManyBursts, "field-width", "blockCount is 4096", Setup().Input(4096 * sizeof(float))) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 4096 * 32);
  REFUSED(DataCopyPad(buffer.Get<float>(), In(), {wrong ? 4096 : 4095, 4, 0, 0, 0}, {}));
}

RULE(BurstTooLong, "field-width", "blockLen is 2097152") {
  Tiles t;
  REFUSED(DataCopyPad(t.fresh, In(), OneBurst(wrong ? 1 << 21 : 1024), {}));
}

RULE(NegativeGlobalGap, "field-width", "the GM gap is -4") {
  Tiles t;
  REFUSED(DataCopyPad(t.fresh, In(), {2, 32, wrong ? -4 : 0, 0, 0}, {}));
}

RULE(GlobalGapTooWide, "field-width", "the GM gap is 4294967296") {
  Tiles t;
  REFUSED(DataCopyPad(t.fresh, In(), {1, 32, int64_t{UINT32_MAX} + wrong, 0, 0}, {}));
}

RULE(LocalGapTooWide, "field-width", "the UB gap") {
  constexpr int64_t kWidest = emulator::kRegBase ? UINT16_MAX : UINT32_MAX;
  Tiles t;
  REFUSED(DataCopyPad(t.fresh, In(), {1, 32, 0, kWidest + wrong, 0}, {}));
}

RULE_WITH(MoreBlocksThanCores, "field-width", "the number of blocks",
          Setup().Blocks(TestedMachine().cores + wrong)) {
  const Tiles t;
}

RULE_WITH(SeveralAiCpuBlocks, "field-width", "the number of AI CPU blocks is 2",
          Setup().On(emulator::Processor::kAiCpu).Blocks(1 + wrong)) {
  Expect(GetBlockNum() == 1, "an AI CPU kernel runs as one block");
}
