#include "emulator/core.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "emulator/costs.h"

namespace emulator {
namespace {

// Buffers lie far apart, so an overrun never lands in a neighbour as it would on the chip.
constexpr uint64_t kBufferSpacing = uint64_t{1} << 20;
constexpr uint64_t kMostBuffers = 64;
constexpr int kEventIds = 6;  // Of a kernel's own flags. IDs 6 and 7 are reserved.
constexpr int kQueueEventIds = 8;

uint8_t* ThreadArena() {
  struct alignas(1024) Arena {
    uint8_t bytes[kMostBuffers * kBufferSpacing];
  };
  // Default-initialised, so pages that no buffer uses are never touched.
  thread_local const std::unique_ptr<Arena> arena(new Arena);
  return arena->bytes;
}

const char* Name(Pipe pipe) { return kPipeNames[static_cast<int>(pipe)]; }

int PairOf(Pipe from, Pipe to) {
  return static_cast<int>(from) * kPipeCount + static_cast<int>(to);
}

const char* ReasonFor(uint8_t taint) {
  if ((taint & kStaleLoad) != 0)
    return "a register load that no LocalMemBar ordered after its store";
  return (taint & kCopyFiller) != 0 ? "the filler of a DataCopyPad" : "memory never written";
}

}  // namespace

thread_local Core* Core::current_ = nullptr;

Core::Core(const Machine& machine, GlobalMemory& global, uint32_t index, uint32_t active_cores,
           uint64_t declared_ub_bytes)
    : machine_(machine),
      global_(global),
      index_(index),
      active_cores_(active_cores),
      declared_ub_bytes_(declared_ub_bytes),
      arena_(ThreadArena()),
      flags_(size_t{kPipeCount} * kPipeCount * kEventIds) {
  current_ = this;
  uncharged_instructions = 0;
}

Core::~Core() { current_ = nullptr; }

void Core::OpenPipe(Site site) {
  if (pipe_open_) Refuse(site, "queue", "only one TPipe may be alive");
  pipe_open_ = true;
  taken_ids_ = {};
  TakeEventIds(Pipe::kCube, Pipe::kMte1, 3, site);  // TPipe keeps these for Matmul.
}

uint8_t* Core::AddBuffer(Space space, uint32_t bytes, bool queued, bool read_only, Site site) {
  const auto index = static_cast<int>(space);
  const uint32_t capacity =
      space == Space::kUb ? machine_.ub_bytes : machine_.cube_bytes[index - 1];
  const bool on_vector_core = used_bytes_[0] > 0;
  if (!buffers_.empty() && on_vector_core != (space == Space::kUb)) {
    Refuse(site, "position", "the UB and the cube's buffers belong to different cores");
  }
  if (space != Space::kUb)
    CheckField(site, "the number of cube blocks", active_cores_, 1, machine_.cube_cores);
  used_bytes_[index] += bytes;
  if (used_bytes_[index] > capacity) {
    Refuse(site, "capacity", "the buffers need ", used_bytes_[index], " bytes of a ",
           kSpaceNames[index], " of ", capacity);
  }
  CheckField(site, "the number of buffers", static_cast<int64_t>(buffers_.size()) + 1, 1,
             kMostBuffers);
  CheckField(site, "the length of a buffer", bytes, 1, capacity);
  uint8_t* storage = arena_ + buffers_.size() * kBufferSpacing;
  std::memset(storage, 0xff, bytes);  // NaN in every floating-point type.
  buffers_.push_back({bytes, queued, read_only, !queued, site,
                      std::vector<uint8_t>(bytes, kNeverWritten),
                      std::vector<Block>(bytes / kBlockBytes)});
  return storage;
}

void Core::Acquire(const uint8_t* buffer, Site site) {
  Buffer& acquired = buffers_[(buffer - arena_) / kBufferSpacing];
  acquired.held = true;
  acquired.site = site;
  acquired.written_end = acquired.single_burst_bytes = acquired.stores = 0;
  std::fill(acquired.taints.begin(), acquired.taints.end(), kNeverWritten);
}

void Core::NoteStore(const uint8_t* address, uint64_t single_burst_bytes) {
  const auto [buffer, offset] = Locate(address, 0);
  buffer->single_burst_bytes = ++buffer->stores == 1 && offset == 0 ? single_burst_bytes : 0;
}

void Core::Release(const uint8_t* buffer, Site site) {
  Buffer& released = buffers_[(buffer - arena_) / kBufferSpacing];
  released.held = false;
  if (kRegBase && released.single_burst_bytes != 0 &&
      released.written_end > released.single_burst_bytes) {
    Refuse(site, "overhang", "a function wrote ", released.written_end,
           " bytes of a tensor that is stored as ", released.single_burst_bytes,
           ": fast mode aliases it to GM");
  }
}

void Core::TakeEventIds(Pipe from, Pipe to, int count, Site site) {
  if (const int taken = taken_ids_[PairOf(from, to)] += count; taken > kQueueEventIds) {
    Refuse(site, "flag", "TPipe and its queues need ", taken, " event IDs from ", Name(from),
           " to ", Name(to), ", of ", kQueueEventIds);
  }
}

std::optional<Core::Flag>& Core::FlagSlot(Pipe from, Pipe to, int id, Site site) {
  CheckField(site, "the event ID", id, 0, kEventIds - 1);
  if (id < taken_ids_[PairOf(from, to)]) Refuse(site, "flag", "event ", id, " belongs to a queue");
  return flags_[PairOf(from, to) * kEventIds + id];
}

void Core::SetFlag(Pipe from, Pipe to, int id, Site site) {
  std::optional<Flag>& flag = FlagSlot(from, to, id, site);
  if (flag) Refuse(site, "flag", "event ", id, " is set twice without a wait, which can hang");
  pipes_.Enqueue(from, cost::kScalarSyncCycles);
  flag = Flag{pipes_.Signal(from), site};
}

void Core::WaitFlag(Pipe from, Pipe to, int id, Site site) {
  std::optional<Flag>& flag = FlagSlot(from, to, id, site);
  if (!flag) Refuse(site, "flag", "event ", id, " is awaited but never set, which hangs");
  pipes_.Enqueue(to, cost::kScalarSyncCycles);
  pipes_.Await(to, flag->event);
  flag.reset();
}

void Core::Issue(Pipe pipe, Site site) {
  if (in_function_) Refuse(site, "function", "a register function takes only register calls");
  site_ = site;
  pipe_ = pipe;
  if (pipe == Pipe::kVector) select_registers_.lanes = 0;
  pipes_.Enqueue(pipe, cost::kScalarIssueCycles);
  instruction_ = pipes_.Issue(pipe);
}

std::pair<Core::Buffer*, uint64_t> Core::Locate(const void* address, uint64_t bytes) {
  const uint64_t position =
      reinterpret_cast<uint64_t>(address) - reinterpret_cast<uint64_t>(arena_);
  if (position / kBufferSpacing >= buffers_.size()) {
    Refuse(site_, "local-bounds", "an access outside every buffer");
  }
  Buffer& buffer = buffers_[position / kBufferSpacing];
  const uint64_t offset = position % kBufferSpacing;
  if (offset + bytes > buffer.bytes) {
    Refuse(site_, "local-bounds", "an access of ", bytes, " bytes at offset ", offset,
           " leaves a buffer of ", buffer.bytes, " bytes");
  }
  if (!buffer.held) Refuse(site_, "queue", "an access to a freed tensor");
  return {&buffer, offset};
}

// Whether an access needs no synchronisation: it is this instruction's, or both are scalar ones.
bool Core::IsInOrder(Pipe pipe, uint32_t instruction) const {
  return pipe == pipe_ && (instruction == instruction_ || pipe == Pipe::kScalar);
}

void Core::CheckAfterWrite(const Block& block, const char* access) {
  if (!IsInOrder(block.writer, block.written) &&
      block.written > pipes_.Known(pipe_)[static_cast<int>(block.writer)]) {
    Refuse(site_, "sync", "nothing orders this ", access, " on ", Name(pipe_),
           " after an earlier write on ", Name(block.writer));
  }
}

const uint8_t* Core::Read(const void* address, uint64_t bytes, bool may_see_own_writes) {
  const auto [buffer, offset] = Locate(address, bytes);
  for (uint64_t i = offset / kBlockBytes; i * kBlockBytes < offset + bytes; ++i) {
    Block& block = buffer->blocks[i];
    if (!may_see_own_writes && block.writer == pipe_ && block.written == instruction_) {
      Refuse(site_, "overlap", "the instruction reads its own output");
    }
    CheckAfterWrite(block, "read");
    block.read[static_cast<int>(pipe_)] = instruction_;
  }
  return buffer->taints.data() + offset;
}

uint8_t* Core::Write(const void* address, uint64_t bytes) {
  const auto [buffer, offset] = Locate(address, bytes);
  if (buffer->read_only && pipe_ != Pipe::kMte2) {
    Refuse(site_, "read-only", "only a copy may write a VECIN tensor: fast mode aliases it to GM");
  }
  buffer->written_end = std::max(buffer->written_end, offset + bytes);
  const Clock known = pipes_.Known(pipe_);
  for (uint64_t i = offset / kBlockBytes; i * kBlockBytes < offset + bytes; ++i) {
    Block& block = buffer->blocks[i];
    CheckAfterWrite(block, "write");
    for (int reader = 0; reader < kPipeCount; ++reader) {
      if (block.read[reader] > known[reader] &&
          !IsInOrder(static_cast<Pipe>(reader), block.read[reader])) {
        Refuse(site_, "sync", "nothing orders this write on ", Name(pipe_),
               " after an earlier read on ", kPipeNames[reader]);
      }
    }
    block.writer = pipe_;
    block.written = instruction_;
  }
  return buffer->taints.data() + offset;
}

void Core::CheckAligned(const void* address, uint32_t alignment) const {
  const uint64_t excess = reinterpret_cast<uint64_t>(address) % alignment;
  if (excess != 0) {
    Refuse(site_, "alignment", "an operand starts ", excess, " bytes past a boundary of ",
           alignment);
  }
}

void Core::AccessScalar(const void* address, uint64_t bytes, bool write, Site site) {
  if (used_bytes_[0] == 0) Refuse(site, "position", "of the local buffers, scalars reach only UB");
  site_ = site;
  pipe_ = Pipe::kScalar;
  instruction_ = pipes_.Issue(pipe_);
  pipes_.RunScalar(cost::kScalarAccessCycles);
  if (write) {
    std::fill_n(Write(address, bytes), bytes, 0);
  } else if (const uint8_t* taints = Read(address, bytes);
             const uint8_t taint = *std::max_element(taints, taints + bytes)) {
    Refuse(site, "undefined", "GetValue reads ", ReasonFor(taint));
  }
}

void Core::CheckKeepsNonFinite(Site site) const {
  if (saturates())
    Refuse(site, "rounding", "infinity and NaN saturate until SetCtrlSpr<48, 48>(1)");
}

void Core::WriteControl(uint64_t value, Site site) noexcept {
  const uint64_t others = (value ^ control_) & ~kKeepNonFiniteBit;
  if (others != 0 && !stray_write_) stray_write_ = StrayWrite{__builtin_ctzll(others), site};
  control_ = value;
}

void Core::CheckControlWrites() const {
  if (stray_write_) {
    Refuse(stray_write_->site, "field-width", "set_ctrl changes bit ", stray_write_->bit,
           " of the control register, of which only bit 48 is emulated");
  }
}

void Core::LoadGlobal(const uint8_t* base, const uint8_t* address, uint64_t bytes) {
  global_.Read(base, address, bytes, site_);
}

void Core::StoreGlobal(const uint8_t* base, const uint8_t* address, const uint8_t* taints,
                       uint64_t bytes) {
  global_.Write(base, address, bytes, index_, site_);
  uint8_t any = 0;
  for (uint64_t i = 0; i < bytes; ++i) any |= taints[i];
  if (any != 0) Refuse(site_, "undefined", "an output depends on ", ReasonFor(any));
}

void Core::ChargeCopy(int64_t bursts, int64_t bytes, int64_t pitch, bool merges_adjoining) {
  const bool load = pipe_ == Pipe::kMte2;
  auto charged = static_cast<double>(bytes);
  if (pitch != bytes || !merges_adjoining) charged = std::max(charged, hardware::kLeastBurstBytes);
  // The cap keeps the cost within what was measured: an odd pitch at most doubles the time.
  if (load && bursts > 1 && pitch != bytes && pitch % hardware::kEvenPitchBytes != 0) {
    charged += std::min(charged, kChip.odd_pitch_bytes);
  }
  const double cycles =
      TransferCycles(static_cast<double>(bursts) * charged,
                     load ? hardware::kCoreLoadGbPerS : hardware::kCoreStoreGbPerS);
  pipes_.Occupy(pipe_, std::max(kChip.least_copy_cycles, cycles), Cycles(cost::kCopyLatencyUs));
}

double Core::TransferCycles(double bytes, double core_gb_per_s) {
  const double share = static_cast<double>(machine_.hbm_gb_per_s) / active_cores_;
  const double start = pipes_.FreeAt(pipe_);
  const double end = channel_.Reserve(start, Cycles(bytes / (1000 * share)));
  return std::max(end - start, Cycles(bytes / (1000 * core_gb_per_s)));
}

void Core::BeginFunction(Site site) {
  Issue(Pipe::kVector, site);
  in_function_ = true;
  unit_cycles_ = {};
}

void Core::ChargeFunction(Unit unit, double cycles, Site site) {
  if (!in_function_) Refuse(site, "function", "a register call outside asc_vf_call");
  site_ = site;
  unit_cycles_[unit] += cycles;
}

void Core::StoreInFunction(void* address, const uint8_t* taints, uint64_t bytes) {
  uint8_t* stored = Write(address, bytes);
  uint8_t before = 0;
  for (uint64_t i = 0; i < bytes; ++i) {
    before |= stored[i];
    stored[i] = taints[i] | kUnfenced;
  }
  if ((before & kUnfenced) != 0) {
    Refuse(site_, "sync", "two register stores to one address with no LocalMemBar between them");
  }
  unfenced_.emplace_back(stored, bytes);
}

void Core::EndFunction(double startup_cycles) {
  for (const auto& [taints, bytes] : unfenced_) {
    for (uint64_t i = 0; i < bytes; ++i) taints[i] &= ~kUnfenced;
  }
  unfenced_.clear();
  in_function_ = false;
  uncharged_instructions = 0;  // The function ran on the vector pipe.
  pipes_.Occupy(Pipe::kVector,
                startup_cycles + *std::max_element(unit_cycles_.begin(), unit_cycles_.end()));
  pipes_.Barrier(Pipe::kVector);  // A register function returns only when its stores are done.
}

void Core::CheckRoomForSimt(Site site) const {
  constexpr uint64_t kLeastCacheBytes = 32 << 10;
  if (used_bytes_[0] > declared_ub_bytes_ ||
      declared_ub_bytes_ + kLeastCacheBytes > machine_.ub_bytes) {
    Refuse(site, "capacity", "a SIMT kernel uses ", used_bytes_[0], " bytes of UB and declares ",
           declared_ub_bytes_, "; it must declare what it uses, and leave 32 KiB for the cache");
  }
}

bool Core::IsLocal(const void* address) const {
  return reinterpret_cast<uint64_t>(address) - reinterpret_cast<uint64_t>(arena_) <
         kMostBuffers * kBufferSpacing;
}

void Core::CheckNothingLeaked() const {
  if (const std::optional<Site>& site = cube_registers_.hf32_since)
    Refuse(*site, "leak", "HF32 is never disabled, and reaches the next kernel");
  for (const Buffer& buffer : buffers_) {
    if (buffer.queued && buffer.held) Refuse(buffer.site, "leak", "this tensor is never freed");
  }
  for (const std::optional<Flag>& flag : flags_) {
    if (flag) Refuse(flag->site, "leak", "this flag is never awaited, and reaches the next kernel");
  }
}

}  // namespace emulator
