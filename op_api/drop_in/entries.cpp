// The exports of libcust_opapi.so. CMake lists them in served.h, from the public headers.
#include "drop_in/served.h"
#include "op_api/drop_in/router.h"

namespace ascops {
namespace {

template <const char* kName, typename FirstPhase>
struct Entry;

template <const char* kName, typename... Parameters>
struct Entry<kName, aclnnStatus(Parameters...)> {
  static Router& TheRouter() {
    static Router& router = Router::Make(kName);
    return router;
  }
  static aclnnStatus First(Parameters... arguments) { return TheRouter().FirstPhase(arguments...); }
};

}  // namespace

std::vector<const char*> EntryNames() {
#define ASCOPS_NAME(entry) #entry,
  return {ASCOPS_FOR_EACH_SERVED(ASCOPS_NAME)};
}

}  // namespace ascops

// A macro cannot name a first phase's parameters, so the loader is given `First` as an `ifunc`.
#define ASCOPS_EXPORT(entry)                                                                       \
  constexpr char k##entry[] = #entry;                                                              \
  using entry##Entry = ascops::Entry<k##entry, decltype(entry##GetWorkspaceSize)>;                 \
  extern "C" decltype(&entry##GetWorkspaceSize) Resolve##entry() { return entry##Entry::First; }   \
  decltype(entry##GetWorkspaceSize) entry##GetWorkspaceSize                                        \
      __attribute__((ifunc("Resolve" #entry)));                                                    \
  aclnnStatus entry(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) { \
    return entry##Entry::TheRouter().SecondPhase(workspace, size, executor, stream);               \
  }

ASCOPS_FOR_EACH_SERVED(ASCOPS_EXPORT)
