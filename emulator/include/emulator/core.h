// Strict mode's model of one AI Core: its buffers, which bytes are defined, and which pipes used
// them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "emulator/channel.h"
#include "emulator/global_memory.h"
#include "emulator/launch_context.h"
#include "emulator/pipes.h"
#include "emulator/refusal.h"

namespace emulator {

// Every local byte has a taint: zero, or the reasons why its value is undefined on the chip.
// Instructions carry taints from sources to results, and a tainted byte may not reach GM.
enum Taint : uint8_t {
  kNeverWritten = 1,
  kCopyFiller = 2,
  kStaleLoad = 4,
  kUnfenced = 128,  // Stored by the running register function, whose loads may not see it yet.
};

// The control register's one emulated bit, and the value that the 950 starts with. A2 is given the
// same, so that a write which drops the other bits shows there too.
constexpr uint64_t kKeepNonFiniteBit = uint64_t{1} << 48;
constexpr uint64_t kInitialControl = uint64_t{1} << 60 | uint64_t{1} << 3;

// What a cube instruction takes from registers that earlier calls have set.
struct CubeRegisters {
  int64_t load_dst_stride = 0;
  std::optional<Site> hf32_since;
  bool ties_to_even = false;
};

// What a Select without a mask argument reads. Most other instructions overwrite the lanes.
struct SelectRegisters {
  uint32_t lanes = 0;
  std::optional<uint32_t> compare;

  std::pair<uint32_t, uint32_t> Read(Site site) const {
    if (lanes == 0)
      Refuse(site, "undefined", "no SetVectorMask follows the last other instruction");
    if (!compare) Refuse(site, "undefined", "the compare register needs a SetCmpMask");
    return {lanes, *compare};
  }
};

class Core {
 public:
  Core(const Machine& machine, GlobalMemory& global, uint32_t index, uint32_t active_cores,
       uint64_t declared_ub_bytes);
  ~Core();
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // The core that the calling thread is emulating.
  static Core& Current() { return *current_; }

  void OpenPipe(Site site);
  void ClosePipe() { pipe_open_ = false; }
  uint8_t* AddBuffer(Space space, uint32_t bytes, bool queued, bool read_only, Site site);
  void Acquire(const uint8_t* buffer, Site site);
  // `single_burst_bytes` is the length of a store that has one burst, else 0.
  void NoteStore(const uint8_t* address, uint64_t single_burst_bytes);
  void Release(const uint8_t* buffer, Site site);

  // Gives a queue the lowest event IDs that are still free between two pipes.
  void TakeEventIds(Pipe from, Pipe to, int count, Site site);
  void SetFlag(Pipe from, Pipe to, int id, Site site);
  void WaitFlag(Pipe from, Pipe to, int id, Site site);

  // Starts an instruction; the accesses that follow belong to it. Each returns the bytes' taints.
  void Issue(Pipe pipe, Site site);
  const uint8_t* Read(const void* address, uint64_t bytes, bool may_see_own_writes = false);
  uint8_t* Write(const void* address, uint64_t bytes);
  void CheckAligned(const void* address, uint32_t alignment) const;

  // One element, by the scalar unit.
  void AccessScalar(const void* address, uint64_t bytes, bool write, Site site);

  // Whether rounding turns infinity into the largest finite value, and NaN into 0.
  bool saturates() const { return (control_ & kKeepNonFiniteBit) == 0; }
  void set_saturates(bool saturates) {
    control_ = (control_ & ~kKeepNonFiniteBit) | (saturates ? 0 : kKeepNonFiniteBit);
  }
  void CheckKeepsNonFinite(Site site) const;

  // Kernels write the register in destructors, so a wrong write is refused only when they end.
  uint64_t control() const { return control_; }
  void WriteControl(uint64_t value, Site site) noexcept;
  void CheckControlWrites() const;

  const CubeRegisters& cube_registers() const { return cube_registers_; }
  CubeRegisters& SetCubeRegisters() {
    pipes_.RunScalar(cost::kScalarSyncCycles);
    return cube_registers_;
  }

  void LoadGlobal(const uint8_t* base, const uint8_t* address, uint64_t bytes);
  void StoreGlobal(const uint8_t* base, const uint8_t* address, const uint8_t* taints,
                   uint64_t bytes);
  // Times the current instruction as a copy to or from GM, where its bursts are `pitch` apart.
  void ChargeCopy(int64_t bursts, int64_t bytes, int64_t pitch, bool merges_adjoining);
  // Cycles that the current instruction needs to move `bytes`, beside this core's other copies and
  // while the other active cores do the same.
  double TransferCycles(double bytes, double core_gb_per_s);
  double Cycles(double microseconds) const { return microseconds * machine_.mhz; }

  // A register function is one instruction of the vector pipe, with three units of its own.
  enum Unit : uint8_t { kLoadUnit, kStoreUnit, kArithmeticUnit };
  void BeginFunction(Site site);
  void ChargeFunction(Unit unit, double cycles, Site site);
  void StoreInFunction(void* address, const uint8_t* taints, uint64_t bytes);

  void EndFunction(double startup_cycles);

  // For SIMT functions, whose threads reach memory through plain pointers.
  void CheckRoomForSimt(Site site) const;
  bool IsLocal(const void* address) const;
  GlobalMemory& global() { return global_; }
  std::unordered_set<uint64_t>& cached_lines() { return cached_lines_; }

  void CheckNothingLeaked() const;
  Pipes& pipes() { return pipes_; }
  SelectRegisters& select_registers() { return select_registers_; }

 private:
  struct Block {
    Clock read{};
    uint32_t written = 0;
    Pipe writer = Pipe::kScalar;
  };
  struct Buffer {
    uint32_t bytes;
    bool queued;
    bool read_only;
    bool held;
    Site site;
    std::vector<uint8_t> taints;
    std::vector<Block> blocks;
    // Since AllocTensor, for the rule that deferred.h relies on.
    uint64_t written_end = 0;
    uint64_t single_burst_bytes = 0;
    uint32_t stores = 0;
  };
  struct Flag {
    Event event;
    Site site;
  };
  struct StrayWrite {
    int bit;  // The lowest that it changed, other than the saturation bit.
    Site site;
  };

  std::pair<Buffer*, uint64_t> Locate(const void* address, uint64_t bytes);
  bool IsInOrder(Pipe pipe, uint32_t instruction) const;
  void CheckAfterWrite(const Block& block, const char* access);
  std::optional<Flag>& FlagSlot(Pipe from, Pipe to, int id, Site site);

  static thread_local Core* current_;

  const Machine& machine_;
  GlobalMemory& global_;
  uint32_t index_;
  uint32_t active_cores_;
  uint64_t declared_ub_bytes_;
  uint8_t* arena_;
  std::vector<Buffer> buffers_;
  std::array<uint64_t, kSpaceNames.size()> used_bytes_{};
  bool pipe_open_ = false;
  uint64_t control_ = kInitialControl;
  CubeRegisters cube_registers_;
  std::optional<StrayWrite> stray_write_;  // The first.

  SelectRegisters select_registers_;

  Pipes pipes_;
  Channel channel_;
  std::vector<std::optional<Flag>> flags_;
  std::array<int, size_t{kPipeCount} * kPipeCount> taken_ids_{};  // For each pair of pipes.
  Pipe pipe_ = Pipe::kScalar;
  uint32_t instruction_ = 0;
  Site site_;

  std::unordered_set<uint64_t> cached_lines_;
  bool in_function_ = false;
  std::array<double, 3> unit_cycles_{};
  std::vector<std::pair<uint8_t*, uint64_t>> unfenced_;
};

}  // namespace emulator
