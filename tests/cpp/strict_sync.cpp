// Rules of ordering between pipes, and of flags.
#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

RULE(VectorReadRacesALoad, "sync", "read on V after an earlier write on MTE2") {
  Tiles t;
  DataCopyPad(t.a, In(), OneBurst(32), {});
  if (!wrong) Order<HardEvent::MTE2_V>();
  REFUSED(Muls(t.b, t.a, 2.0F, 8));
}

RULE_WITH(StoreRacesAVectorWrite, "sync", "read on MTE3 after an earlier write on V",
          Setup().Output(32)) {
  Tiles t;
  Duplicate(t.a, 2.0F, 8);
  if (!wrong) Order<HardEvent::V_MTE3>();
  REFUSED(DataCopyPad(Out(), t.a, OneBurst(32)));
}

RULE(LoadRacesAVectorRead, "sync", "write on MTE2 after an earlier read on V") {
  Tiles t;
  Muls(t.b, t.a, 2.0F, 8);
  if (!wrong) Order<HardEvent::V_MTE2>();
  REFUSED(DataCopyPad(t.a, In(), OneBurst(32), {}));
}

RULE_WITH(VectorWriteRacesAStore, "sync", "write on V after an earlier read on MTE3",
          Setup().Output(32)) {
  Tiles t;
  DataCopyPad(Out(), t.a, OneBurst(32));
  if (!wrong) Order<HardEvent::MTE3_V>();
  REFUSED(Duplicate(t.a, 2.0F, 8));
}

RULE(TwoLoadsIntoOneTile, "sync", "write on MTE2 after an earlier write on MTE2") {
  Tiles t;
  DataCopyPad(t.a, In(), OneBurst(32), {});
  if (!wrong) PipeBarrier<PIPE_MTE2>();
  REFUSED(DataCopyPad(t.a, In(), OneBurst(32), {}));
}

RULE(DependentVectorInstructions, "sync", "read on V after an earlier write on V") {
  Tiles t;
  Duplicate(t.a, 2.0F, 8);
  if (!wrong) PipeBarrier<PIPE_V>();
  REFUSED(Muls(t.b, t.a, 2.0F, 8));
}

RULE(FlagSetBeforeTheWorkItGuards, "sync", "read on V after an earlier write on MTE2") {
  Tiles t;
  if (wrong) SetFlag<HardEvent::MTE2_V>(0);
  DataCopyPad(t.a, In(), OneBurst(32), {});
  if (!wrong) SetFlag<HardEvent::MTE2_V>(0);
  WaitFlag<HardEvent::MTE2_V>(0);
  REFUSED(Muls(t.b, t.a, 2.0F, 8));
}

RULE(BarrierOnTheScalarPipe, "sync", "no PipeBarrier") {
  REFUSED(wrong ? PipeBarrier<PIPE_S>() : PipeBarrier<PIPE_V>());
}

RULE(ReservedEventId, "field-width", "the event ID is 6") {
  REFUSED(SetFlag<HardEvent::MTE2_V>(5 + wrong));
  WaitFlag<HardEvent::MTE2_V>(5 + wrong);
}

RULE(FlagSetTwice, "flag", "set twice") {
  SetFlag<HardEvent::MTE2_V>(0);
  REFUSED(SetFlag<HardEvent::MTE2_V>(wrong ? 0 : 1));
  WaitFlag<HardEvent::MTE2_V>(0);
  WaitFlag<HardEvent::MTE2_V>(1);
}

RULE(FlagNeverSet, "flag", "never set") {
  SetFlag<HardEvent::MTE2_V>(0);
  REFUSED(WaitFlag<HardEvent::MTE2_V>(wrong ? 1 : 0));
}

RULE(FlagNeverAwaited, "leak", "never awaited") {
  REFUSED(SetFlag<HardEvent::MTE2_V>(0));
  if (!wrong) WaitFlag<HardEvent::MTE2_V>(0);
}

RULE(ScalarReadRacesAVectorWrite, "sync", "read on S after an earlier write on V") {
  Tiles t;
  if (!wrong) Order<HardEvent::V_S>();
  REFUSED(t.a.GetValue(0));
}

RULE(VectorReadRacesAScalarWrite, "sync", "read on V after an earlier write on S") {
  Tiles t;
  t.fresh.SetValue(0, 1.0F);
  if (!wrong) Order<HardEvent::S_V>();
  REFUSED(Muls(t.b, t.fresh, 2.0F, 1));
}

RULE(ScalarReadOfUnwrittenMemory, "undefined", "GetValue reads") {
  Tiles t;
  t.fresh.SetValue(0, 1.0F);
  REFUSED(t.fresh.GetValue(wrong));
}
