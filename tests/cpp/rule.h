// Tests of strict mode's rules. The body of a RULE is a kernel, and runs twice: with `wrong` false
// it must pass, and with `wrong` true it must be refused at the line marked REFUSED, under the
// given tag and with the given phrase in the message.
#pragma once

#include "kernel_operator.h"
#include "tests/cpp/runner.h"

namespace testing {

// One launch, with one input of zeros and one output.
struct Setup {
  Setup& Input(uint64_t bytes) { return input_bytes = bytes, *this; }
  Setup& Output(uint64_t bytes) { return output_bytes = bytes, *this; }
  Setup& Blocks(uint32_t count) { return grid.blocks = count, *this; }
  Setup& On(emulator::Processor processor) { return grid.processor = processor, *this; }
  Setup& DeclaredUb(uint64_t bytes) { return grid.declared_ub_bytes = bytes, *this; }

  uint64_t input_bytes = 1024;
  uint64_t output_bytes = 0;
  emulator::Grid grid{emulator::Processor::kAiCore, 1};
};

// Ascend910B1 or Ascend950PR_9579, by the family being compiled.
emulator::Machine TestedMachine();

uint8_t* InputAddress();
uint8_t* OutputAddress();

// Where no line is blamed, the refusal must name the launch.
void Blame(const char* file, int line);
void CheckRule(const char* tag, const char* phrase, Setup (*setup)(bool), void (*kernel)(bool));

template <typename T>
AscendC::GlobalTensor<T> Global(uint8_t* address) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<T*>(address));
  return tensor;
}
template <typename T = float>
AscendC::GlobalTensor<T> In() {
  return Global<T>(InputAddress());
}
template <typename T = float>
AscendC::GlobalTensor<T> Out() {
  return Global<T>(OutputAddress());
}

inline AscendC::DataCopyExtParams OneBurst(int64_t bytes) { return {1, bytes, 0, 0, 0}; }

template <AscendC::HardEvent event>
void Order() {
  AscendC::SetFlag<event>(0);
  AscendC::WaitFlag<event>(0);
}

// A pipe and three buffers: `a` and `b` hold ones, ready for any pipe, and `fresh` is unwritten.
struct Tiles {
  static constexpr int32_t kFloats = 256;

  Tiles() {
    AscendC::SetCtrlSpr<48, 48>(1);
    for (auto& buffer : buffers) pipe.InitBuffer(buffer, kFloats * sizeof(float));
    a = buffers[0].Get<float>();
    b = buffers[1].Get<float>();
    fresh = buffers[2].Get<float>();
    AscendC::Duplicate(a, 1.0F, kFloats);
    AscendC::Duplicate(b, 1.0F, kFloats);
    AscendC::PipeBarrier<PIPE_V>();
    Order<AscendC::HardEvent::V_MTE2>();
    Order<AscendC::HardEvent::V_MTE3>();
  }

  AscendC::TPipe pipe;
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffers[3];
  AscendC::LocalTensor<float> a, b, fresh;
};

}  // namespace testing

// `setup` is an expression that may use `wrong`.
#define RULE_WITH(name, tag, phrase, setup)                                                 \
  static void Kernel##name(bool wrong);                                                     \
  TEST(name) {                                                                              \
    ::testing::CheckRule(                                                                   \
        tag, phrase, []([[maybe_unused]] bool wrong) -> ::testing::Setup { return setup; }, \
        Kernel##name);                                                                      \
  }                                                                                         \
  static void Kernel##name([[maybe_unused]] bool wrong)
#define RULE(name, tag, phrase) RULE_WITH(name, tag, phrase, ::testing::Setup())

// Keep the statement on one line: compilers number a longer one differently.
#define REFUSED(...)                    \
  ::testing::Blame(__FILE__, __LINE__); \
  __VA_ARGS__
