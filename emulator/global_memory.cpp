#include "emulator/global_memory.h"

#include <algorithm>

namespace emulator {

GlobalMemory::GlobalMemory(const std::vector<Region>& regions) {
  for (const Region& region : regions) {
    tensors_.push_back({region, std::vector<uint8_t>(region.output ? region.span_bytes : 0)});
  }
}

GlobalMemory::Tracked& GlobalMemory::Find(const uint8_t* base, const uint8_t* address,
                                          uint64_t bytes, bool write, Site site) {
  const int64_t offset = address - base;
  const Region* overrun = nullptr;
  for (Tracked& tensor : tensors_) {
    const Region& region = tensor.region;
    if (region.begin != base || region.output != write) continue;
    if (offset >= 0 && offset + bytes <= region.span_bytes) return tensor;
    overrun = &region;
  }
  if (overrun == nullptr) {
    Refuse(site, "gm-bounds",
           write ? "a write to memory that is no output" : "a read of memory that is no input");
  }
  Refuse(site, "gm-bounds", write ? "a write" : "a read", " of ", bytes, " bytes at offset ",
         offset, " leaves a tensor of ", overrun->span_bytes, " bytes");
}

void GlobalMemory::Read(const uint8_t* base, const uint8_t* address, uint64_t bytes, Site site) {
  Find(base, address, bytes, false, site);
  bytes_read_ += bytes;
}

void GlobalMemory::CheckLoad(const uint8_t* address, uint64_t bytes, Site site) const {
  for (const Tracked& tensor : tensors_) {
    const Region& region = tensor.region;
    if (!region.output && address >= region.begin &&
        address + bytes <= region.begin + region.span_bytes)
      return;
  }
  Refuse(site, "gm-bounds", "a thread reads memory that is no input");
}

void GlobalMemory::Write(const uint8_t* base, const uint8_t* address, uint64_t bytes, uint32_t core,
                         Site site) {
  Tracked& tensor = Find(base, address, bytes, true, site);
  uint8_t* writers = tensor.writer.data() + (address - base);
  const uint8_t* taken = std::find_if(writers, writers + bytes, [](uint8_t w) { return w != 0; });
  if (taken != writers + bytes) {
    const int64_t offset = taken - tensor.writer.data();
    if (*taken == core + 1) {
      Refuse(site, "write-once", "core ", core, " writes output byte ", offset, " twice");
    }
    Refuse(site, "core-race", "cores ", *taken - 1, " and ", core, " both write output byte ",
           offset);
  }
  std::fill_n(writers, bytes, core + 1);
  tensor.written += bytes;
}

void GlobalMemory::CheckOutputsComplete(Site site) const {
  for (const Tracked& tensor : tensors_) {
    if (tensor.region.output && tensor.written != tensor.region.payload_bytes) {
      Refuse(site, "write-once", "the launch wrote ", tensor.written, " bytes of an output of ",
             tensor.region.payload_bytes);
    }
  }
}

uint64_t GlobalMemory::bytes_written() const {
  uint64_t total = 0;
  for (const Tracked& tensor : tensors_) total += tensor.written;
  return total;
}

}  // namespace emulator
