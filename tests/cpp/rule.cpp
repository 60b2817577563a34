#include "tests/cpp/rule.h"

#include <string>
#include <vector>

#include "op_host/common/chip.h"

namespace testing {
namespace {

std::vector<uint8_t> input;
std::vector<uint8_t> output;
std::string blamed;

std::string RefusalOf(const Setup& setup, void (*kernel)(bool), bool wrong) {
  input.assign(setup.input_bytes, 0);
  output.assign(setup.output_bytes + 1, 0);  // An empty output still needs an address of its own.
  emulator::LaunchContext context;
  context.machine = TestedMachine();
  context.regions = {{input.data(), setup.input_bytes, setup.input_bytes, false},
                     {output.data(), setup.output_bytes, setup.output_bytes, true}};
  REFUSED(emulator::Launch(setup.grid, &context, [&] { kernel(wrong); }));
  return context.refusal;
}

}  // namespace

emulator::Machine TestedMachine() {
  const ascops::Chip& chip =
      *ascops::FindChip(emulator::kRegBase ? "Ascend950PR_9579" : "Ascend910B1");
  return {chip.vector_cores, chip.ub_bytes,
          chip.mhz,          chip.hbm_gb_per_s,
          chip.cube_cores,   {chip.l1_bytes, chip.l0_bytes, chip.l0_bytes, chip.l0c_bytes}};
}

uint8_t* InputAddress() { return input.data(); }
uint8_t* OutputAddress() { return output.data(); }

void Blame(const char* file, int line) {
  const std::string path = file;
  blamed = path.substr(path.rfind('/') + 1) + ':' + std::to_string(line);
}

void CheckRule(const char* tag, const char* phrase, Setup (*setup)(bool), void (*kernel)(bool)) {
  const std::string of_twin = RefusalOf(setup(false), kernel, false);
  Expect(of_twin.empty(), "the correct twin is refused: " + of_twin);
  const std::string refusal = RefusalOf(setup(true), kernel, true);
  Expect(!refusal.empty(), "the wrong kernel passes");
  ExpectContains(refusal, blamed + ": [" + tag + "] ");
  ExpectContains(refusal, phrase);
}

}  // namespace testing
