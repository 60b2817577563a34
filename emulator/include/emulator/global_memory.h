// Strict mode's view of global memory during one launch.
#pragma once

#include <cstdint>
#include <vector>

#include "emulator/launch_context.h"
#include "emulator/refusal.h"

namespace emulator {

class GlobalMemory {
 public:
  explicit GlobalMemory(const std::vector<Region>& regions);

  // `base` is the pointer that the kernel was given, so a stray access cannot pass by landing in
  // another tensor.
  void Read(const uint8_t* base, const uint8_t* address, uint64_t bytes, Site site);
  void Write(const uint8_t* base, const uint8_t* address, uint64_t bytes, uint32_t core, Site site);
  // A thread's load, which is counted by the cache line instead.
  void CheckLoad(const uint8_t* address, uint64_t bytes, Site site) const;
  void CountRead(uint64_t bytes) { bytes_read_ += bytes; }
  void CheckOutputsComplete(Site site) const;

  uint64_t bytes_read() const { return bytes_read_; }
  uint64_t bytes_written() const;

 private:
  struct Tracked {
    Region region;
    std::vector<uint8_t> writer;  // For each byte of an output: 0, or 1 + the core that wrote it.
    uint64_t written = 0;
  };

  Tracked& Find(const uint8_t* base, const uint8_t* address, uint64_t bytes, bool write, Site site);

  std::vector<Tracked> tensors_;
  uint64_t bytes_read_ = 0;
};

}  // namespace emulator
