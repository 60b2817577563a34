// Sends each call of an entry to ascops or to CANN.
#pragma once

#include <atomic>
#include <tuple>

#include "ascops/ascops.h"
#include "op_api/runtime/selection.h"

namespace ascops {

class Router {
 public:
  // Routers are never freed: torch_npu's queue may still run while the process exits.
  static Router& Make(const char* entry) { return *new Router(entry); }

  // The parameters end with `workspaceSize` and `executor`.
  template <typename... Parameters>
  aclnnStatus FirstPhase(Parameters... arguments) {
    using Function = aclnnStatus (*)(Parameters...);
    if (take_ != Take::kNever) {
      const aclnnStatus status = reinterpret_cast<Function>(ours_.first)(arguments...);
      if (Keeps(status, std::get<aclOpExecutor**>(std::tuple(arguments...)))) return ACLNN_SUCCESS;
    }
    return cann_.first != nullptr ? reinterpret_cast<Function>(cann_.first)(arguments...)
                                  : ReportMissing();
  }

  aclnnStatus SecondPhase(void* workspace, uint64_t size, aclOpExecutor* executor,
                          aclrtStream stream);

  void Report() const;

 private:
  struct Phases {
    void* first = nullptr;
    void* second = nullptr;
  };

  explicit Router(const char* entry);

  // Whether our first phase stands. If not, its executor is freed.
  bool Keeps(aclnnStatus status, aclOpExecutor** executor);
  aclnnStatus ReportMissing() const;

  const char* entry_;
  Phases ours_;
  Phases cann_;
  Take take_;
  std::atomic<uint64_t> on_ascops_ = 0;
  std::atomic<uint64_t> on_cann_ = 0;
  std::atomic<uint64_t> refused_ = 0;
};

// The served entries, from entries.cpp.
std::vector<const char*> EntryNames();

}  // namespace ascops
