// Rules of buffers and queues.
#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

namespace {

template <TPosition position>
struct Queue {
  explicit Queue(uint8_t buffers = 1) { pipe.InitBuffer(que, buffers, 64); }
  LocalTensor<float> Alloc() { return que.template AllocTensor<float>(); }

  TPipe pipe;
  TQue<position, 1> que;
};

}  // namespace

// CANN's replication pad began to widen float16 in the UB, but still sized its tiles for the two
// float16 buffers alone.
RULE(PadBudgetForgetsTheFloat32Widening, "capacity", "bytes of a UB of") {
  const uint32_t bytes_per_element = 2 * sizeof(half) + (wrong ? 0 : 2 * sizeof(float));
  const uint32_t tile = TestedMachine().ub_bytes / bytes_per_element / 16 * 16;
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  TBuf<TPosition::VECCALC> widened;
  pipe.InitBuffer(in, 1, tile * sizeof(half));
  pipe.InitBuffer(out, 1, tile * sizeof(half));
  REFUSED(pipe.InitBuffer(widened, 2 * tile * sizeof(float)));
}

RULE(OneByteMoreThanTheUb, "capacity", "the buffers need") {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  REFUSED(pipe.InitBuffer(buffer, TestedMachine().ub_bytes + wrong));
}

RULE(TooManyBuffers, "field-width", "the number of buffers is 65") {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffers[65];
  for (int i = 0; i < 64 + wrong; ++i) {
    REFUSED(pipe.InitBuffer(buffers[i], 32));
  }
}

RULE(EmptyBuffer, "field-width", "the length of a buffer is 0") {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  REFUSED(pipe.InitBuffer(buffer, wrong ? 0 : 1));
}

RULE(TooManyQueueBuffers, "field-width", "the number of queue buffers is 9") {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> que;
  REFUSED(pipe.InitBuffer(que, 8 + wrong, 32));
}

template <TPosition first, TPosition second>
static void TwoQueues(uint8_t first_buffers, uint8_t second_buffers) {
  TPipe pipe;
  TQue<first, 1> one;
  TQue<second, 1> other;
  pipe.InitBuffer(one, first_buffers, 512);
  REFUSED(pipe.InitBuffer(other, second_buffers, 512));
}
RULE(InputQueuesShareEventIds, "flag", "9 event IDs from V to MTE2") {
  (wrong ? TwoQueues<TPosition::VECIN, TPosition::VECIN>
         : TwoQueues<TPosition::VECIN, TPosition::VECOUT>)(8, 1);
}
RULE(PositionsInL1ShareEventIds, "flag", "9 event IDs from MTE1 to MTE2") {
  TwoQueues<TPosition::A1, TPosition::B1>(4, 4 + wrong);
}
RULE(PipeTakesThreeEventIdsFirst, "flag", "9 event IDs from M to MTE1") {
  TwoQueues<TPosition::A2, TPosition::B2>(2, 3 + wrong);
}

RULE(FlagWithTheEventIdOfAQueue, "flag", "event 1 belongs to a queue") {
  const Queue<TPosition::VECIN> q(2);
  REFUSED(SetFlag<HardEvent::V_MTE2>(2 - wrong));
  WaitFlag<HardEvent::V_MTE2>(2);
}

RULE(TwoLivePipes, "queue", "only one TPipe") {
  std::optional<TPipe> first(std::in_place);
  if (!wrong) first.reset();
  REFUSED(const TPipe second);
}

RULE(BufferNeverInitialised, "queue", "no InitBuffer") {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  if (!wrong) pipe.InitBuffer(buffer, 32);
  REFUSED(buffer.Get<float>());
}

RULE(AllocWithNoFreeBuffer, "queue", "no free buffer") {
  Queue<TPosition::VECIN> q(wrong ? 1 : 2);
  auto first = q.Alloc();
  REFUSED(auto second = q.que.AllocTensor<float>());
  q.que.FreeTensor(first);
  q.que.FreeTensor(second);
}

RULE(EnQueOnAFullQueue, "queue", "full queue") {
  Queue<TPosition::VECIN> q(2);
  auto first = q.Alloc();
  auto second = q.Alloc();
  q.que.EnQue(first);
  if (!wrong) first = q.que.DeQue<float>();
  REFUSED(q.que.EnQue(second));
  second = q.que.DeQue<float>();
  q.que.FreeTensor(first);
  q.que.FreeTensor(second);
}

RULE(DeQueOnAnEmptyQueue, "queue", "empty queue") {
  Queue<TPosition::VECIN> q;
  auto tile = q.Alloc();
  if (!wrong) q.que.EnQue(tile);
  REFUSED(tile = q.que.DeQue<float>());
  q.que.FreeTensor(tile);
}

RULE(TensorFreedTwice, "queue", "the tensor is free") {
  Queue<TPosition::VECIN> q;
  auto tile = q.Alloc();
  if (wrong) q.que.FreeTensor(tile);
  REFUSED(q.que.FreeTensor(tile));
}

RULE(TensorUsedAfterFree, "queue", "a freed tensor") {
  Queue<TPosition::VECOUT> q;
  auto tile = q.Alloc();
  if (wrong) q.que.FreeTensor(tile);
  REFUSED(Duplicate(tile, 0.0F, 8));
  q.que.FreeTensor(tile);
}

RULE(TensorNeverFreed, "leak", "never freed") {
  Queue<TPosition::VECIN> q;
  REFUSED(auto tile = q.que.AllocTensor<float>());
  if (!wrong) q.que.FreeTensor(tile);
}

RULE(AccessPastItsBuffer, "local-bounds", "leaves a buffer of 1024 bytes") {
  Tiles t;
  REFUSED(Duplicate(t.a, 0.0F, Tiles::kFloats + wrong));
}

RULE(AccessFarFromEveryBuffer, "local-bounds", "outside every buffer") {
  Tiles t;
  REFUSED(Duplicate(t.a[wrong ? 1 << 28 : 8], 0.0F, 8));
}

RULE(VectorWriteToAnInputTile, "read-only", "VECIN") {
  Tiles t;
  TQue<TPosition::VECIN, 1> que;
  t.pipe.InitBuffer(que, 1, 32);
  auto tile = que.AllocTensor<float>();
  DataCopyPad(tile, In(), OneBurst(32), {});
  que.EnQue(tile);
  tile = que.DeQue<float>();
  REFUSED(Muls(wrong ? tile : t.fresh, tile, 2.0F, 8));
  que.FreeTensor(tile);
}

#if ASCOPS_REGBASE
RULE_WITH(OutputTileWrittenPastItsStore, "overhang", "wrote 36 bytes", Setup().Output(32)) {
  Queue<TPosition::VECOUT> q;
  auto tile = q.Alloc();
  Duplicate(tile, 0.0F, 8 + wrong);
  q.que.EnQue(tile);
  tile = q.que.DeQue<float>();
  DataCopyPad(Out(), tile, OneBurst(32));
  REFUSED(q.que.FreeTensor(tile));
}
#endif
