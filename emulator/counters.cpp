// What kernel code calls to count its instructions. cmake/count_instructions.sh inserts the calls.
#include "emulator/pipes.h"

#define EMULATOR_COUNTER(n) \
  extern "C" void emulator_count_##n() { emulator::uncharged_instructions += n; }
EMULATOR_COUNTER(1)
EMULATOR_COUNTER(2)
EMULATOR_COUNTER(4)
EMULATOR_COUNTER(8)
EMULATOR_COUNTER(16)
EMULATOR_COUNTER(32)
