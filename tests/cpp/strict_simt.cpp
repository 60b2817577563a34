// Rules of SIMT functions, which only the 950 has. This file's memory accesses are watched.
#include "tests/cpp/rule.h"

using namespace AscendC;
using namespace testing;

namespace {

constexpr uint64_t kTileBytes = 3 * Tiles::kFloats * sizeof(float);

__simt_vf__ void Move(float* to, uint32_t to_step, const float* from, uint32_t from_step) {
  if (threadIdx.x < Tiles::kFloats) to[threadIdx.x * to_step] = from[threadIdx.x * from_step];
}

void RunMove(uint32_t threads, float* to, uint32_t to_step, const float* from, uint32_t from_step) {
  REFUSED(asc_vf_call<Move>(dim3(threads), to, to_step, from, from_step));
}

float* Floats(uint8_t* address) { return reinterpret_cast<float*>(address); }

}  // namespace

#define SIMT_RULE(name, tag, phrase) RULE_WITH(name, tag, phrase, Setup().DeclaredUb(kTileBytes))

SIMT_RULE(TwoThreadsWriteOneAddress, "thread-race", "two threads") {
  Tiles t;
  RunMove(2, t.b.GetPhyAddr(), wrong ? 0 : 1, t.a.GetPhyAddr(), 0);
}

SIMT_RULE(ThreadReadsWhatAnotherWrites, "thread-race", "two threads") {
  Tiles t;
  RunMove(2, t.a[wrong ? 1 : 2].GetPhyAddr(), 1, t.a.GetPhyAddr(), 1);
}

SIMT_RULE(ThreadReadsUnwrittenMemory, "undefined", "a thread reads") {
  Tiles t;
  RunMove(1, t.b.GetPhyAddr(), 1, (wrong ? t.fresh : t.a).GetPhyAddr(), 1);
}

SIMT_RULE(ThreadReadsPastTheInput, "gm-bounds", "a thread reads") {
  Tiles t;
  RunMove(256, t.b.GetPhyAddr(), 1, Floats(InputAddress()) + wrong, 1);
}

SIMT_RULE(ThreadWritesGlobalMemory, "gm-bounds", "a thread writes") {
  Tiles t;
  RunMove(1, wrong ? Floats(InputAddress()) : t.b.GetPhyAddr(), 1, t.a.GetPhyAddr(), 1);
}

SIMT_RULE(ThreadWritesPastItsBuffer, "local-bounds", "leaves a buffer") {
  Tiles t;
  RunMove(256, t.b[wrong].GetPhyAddr(), 1, t.a.GetPhyAddr(), 1);
}

SIMT_RULE(ThreadsThatMaySaturate, "rounding", "saturate") {
  Tiles t;
  SetCtrlSpr<48, 48>(wrong ? 0 : 1);
  RunMove(1, t.b.GetPhyAddr(), 1, t.a.GetPhyAddr(), 1);
  SetCtrlSpr<48, 48>(1);
}

SIMT_RULE(TooManyThreads, "field-width", "the number of threads is 1025") {
  Tiles t;
  RunMove(1024 + wrong, t.b.GetPhyAddr(), 1, t.a.GetPhyAddr(), 1);
}

RULE_WITH(MoreUbThanDeclared, "capacity", "declares 3071", Setup().DeclaredUb(kTileBytes - wrong)) {
  Tiles t;
  RunMove(1, t.b.GetPhyAddr(), 1, t.a.GetPhyAddr(), 1);
}

RULE_WITH(NoRoomForTheCache, "capacity", "declares 221185",
          Setup().DeclaredUb(216 * 1024 + wrong)) {
  Tiles t;
  RunMove(1, t.b.GetPhyAddr(), 1, t.a.GetPhyAddr(), 1);
}
