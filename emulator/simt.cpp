// Checks SIMT functions. Their source is compiled with -fsanitize=thread, which makes the compiler
// call a function before every load and store; those functions are defined here.
#include "emulator/simt.h"

#if ASCOPS_REGBASE
#include <algorithm>
#include <csetjmp>
#include <exception>
#include <unordered_map>
#include <utility>

#include "emulator/core.h"
#include "emulator/costs.h"

namespace emulator {
namespace {

constexpr uint64_t kLineBytes = 128;
constexpr uint64_t kCacheLines = (32 << 10) / kLineBytes;
constexpr uint32_t kWarpThreads = 32;
constexpr uint32_t kMostThreads = 1024;  // More need a __launch_bounds__, which is not emulated.

class SimtChecker {
 public:
  SimtChecker(Core& core, Site site) : core_(core), site_(site) {}

  void StartThread() {
    if (thread_++ % kWarpThreads == 0) warp_accesses_ += std::exchange(longest_in_warp_, 0);
    accesses_ = 0;
  }

  void Access(const uint8_t* address, uint64_t bytes, bool write) {
    if (IsThreadsOwn(address)) return;
    longest_in_warp_ = std::max(longest_in_warp_, ++accesses_);
    if (core_.IsLocal(address)) return AccessLocal(address, bytes, write);
    if (write) Refuse(site_, "gm-bounds", "a thread writes outside the UB");
    core_.global().CheckLoad(address, bytes, site_);
    if (core_.cached_lines().insert(reinterpret_cast<uint64_t>(address) / kLineBytes).second)
      ++misses_;
  }

  void Finish() {
    core_.global().CountRead(misses_ * kLineBytes);
    const double issue =
        static_cast<double>(warp_accesses_ + longest_in_warp_) * cost::kSimtWarpAccessCycles;
    const double transfer =
        core_.TransferCycles(static_cast<double>(misses_ * kLineBytes), hardware::kCoreLoadGbPerS);
    const double wait = misses_ > 0 ? core_.Cycles(cost::kCopyLatencyUs) : 0;
    core_.EndFunction(cost::kSimtStartupCycles + wait + std::max(issue, transfer));
  }

  std::jmp_buf escape{};
  std::exception_ptr failure;

 private:
  struct Owner {
    uint32_t thread;  // 0 once several have read it.
    bool written;
  };

  // The stack, which holds the call's arguments, and the built-in variables.
  bool IsThreadsOwn(const uint8_t* address) const {
    const auto within = [address](const void* begin, const void* end) {
      return address >= begin && address < end;
    };
    constexpr uint64_t kCallerFrames = 16 << 10;
    return within(__builtin_frame_address(0),
                  reinterpret_cast<const uint8_t*>(this) + kCallerFrames) ||
           within(&threadIdx, &threadIdx + 1) || within(&blockDim, &blockDim + 1);
  }

  void AccessLocal(const uint8_t* address, uint64_t bytes, bool write) {
    core_.CheckAligned(address, bytes);
    if (write) {
      std::fill_n(core_.Write(address, bytes), bytes, 0);
    } else if (const uint8_t* taints = core_.Read(address, bytes, true);
               *std::max_element(taints, taints + bytes) != 0) {
      Refuse(site_, "undefined", "a thread reads memory that holds no defined value");
    }
    for (uint64_t word = 0; word < bytes; word += 2) {
      Owner& owner = owners_.try_emplace(address + word, Owner{thread_, write}).first->second;
      if (owner.thread != thread_ && (write || owner.written)) {
        Refuse(site_, "thread-race", "two threads use one address, and one of them writes it");
      }
      owner = {owner.thread == thread_ ? thread_ : 0, owner.written || write};
    }
  }

  Core& core_;
  Site site_;
  uint32_t thread_ = 0;
  uint64_t accesses_ = 0;
  uint64_t longest_in_warp_ = 0;
  uint64_t warp_accesses_ = 0;
  uint64_t misses_ = 0;
  std::unordered_map<const uint8_t*, Owner> owners_;
};

thread_local SimtChecker* current_checker = nullptr;

// The compiler takes the hooks not to throw, so a refusal leaves the thread by a jump.
void Report(const void* address, uint64_t bytes, bool write) {
  // Unset meanwhile, because the checker may call inline functions that were instrumented.
  SimtChecker* const active = std::exchange(current_checker, nullptr);
  if (active == nullptr) return;
  try {
    active->Access(static_cast<const uint8_t*>(address), bytes, write);
    current_checker = active;
    return;
  } catch (...) {
    active->failure = std::current_exception();
  }
  std::longjmp(active->escape, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
}

void RunChecked(SimtChecker& active, const std::function<void()>& thread) {
  active.StartThread();
  if (setjmp(active.escape) != 0)
    std::rethrow_exception(active.failure);  // NOLINT(modernize-avoid-setjmp-longjmp)
  current_checker = &active;
  thread();
  current_checker = nullptr;
}

}  // namespace

void RunThreadsChecked(dim3 threads, const std::function<void()>& thread, Site site) {
  CheckField(site, "the number of threads", int64_t{threads.x} * threads.y * threads.z, 1,
             kMostThreads);
  Core& core = Core::Current();
  core.CheckRoomForSimt(site);
  core.CheckKeepsNonFinite(site);  // Its conversions saturate too.
  core.BeginFunction(site);
  // Cached lines serve later calls only while they all fit in the smallest cache, of 32 KiB.
  if (core.cached_lines().size() > kCacheLines) core.cached_lines().clear();
  SimtChecker active(core, site);
  ForEachThread(threads, [&] { RunChecked(active, thread); });
  active.Finish();
}

}  // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier): the names are the compiler's.
extern "C" {
#define EMULATOR_HOOKS(name, bytes)                                                           \
  void __tsan_##name##read##bytes(void* address) { emulator::Report(address, bytes, false); } \
  void __tsan_##name##write##bytes(void* address) { emulator::Report(address, bytes, true); }
EMULATOR_HOOKS(, 1)
EMULATOR_HOOKS(, 2)
EMULATOR_HOOKS(, 4)
EMULATOR_HOOKS(, 8)
EMULATOR_HOOKS(, 16)
EMULATOR_HOOKS(unaligned_, 2)
EMULATOR_HOOKS(unaligned_, 4)
EMULATOR_HOOKS(unaligned_, 8)
EMULATOR_HOOKS(unaligned_, 16)
void __tsan_read_range(void* address, size_t bytes) { emulator::Report(address, bytes, false); }
void __tsan_write_range(void* address, size_t bytes) { emulator::Report(address, bytes, true); }
void* __tsan_memcpy(void* to, const void* from, size_t bytes) {
  return std::memcpy(to, from, bytes);
}
void* __tsan_memmove(void* to, const void* from, size_t bytes) {
  return std::memmove(to, from, bytes);
}
void* __tsan_memset(void* to, int value, size_t bytes) { return std::memset(to, value, bytes); }
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void** /*slot*/) {}
void __tsan_vptr_update(void** /*slot*/, void* /*value*/) {}
}
// NOLINTEND(bugprone-reserved-identifier)
#endif
