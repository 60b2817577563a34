#include "op_api/drop_in/router.h"

#include <dlfcn.h>
#include <glob.h>

#include <cinttypes>
#include <mutex>
#include <unordered_set>

namespace ascops {
namespace {

// A first phase here checks and looks up a plan, which a hit in torch_npu's cache would have saved.
constexpr double kOverheadUs = 5;

// Opened privately, since ascops and CANN export the same names.
void* Open(const char* library) { return dlopen(library, RTLD_LAZY | RTLD_LOCAL); }

void* Find(const std::vector<void*>& libraries, const std::string& name) {
  for (void* library : libraries) {
    if (void* found = library != nullptr ? dlsym(library, name.c_str()) : nullptr) return found;
  }
  return nullptr;
}

// Where torch_npu would look next: in each family's library, then in the one that they replace.
std::vector<void*> OpenCann() {
  std::vector<void*> libraries;
  if (const char* home = std::getenv("ASCEND_HOME_PATH")) {
    glob_t found{};
    glob((std::string(home) + "/lib64/libopapi_*.so").c_str(), 0, nullptr, &found);
    for (size_t i = 0; i < found.gl_pathc; ++i) libraries.push_back(Open(found.gl_pathv[i]));
    globfree(&found);
  }
  libraries.push_back(Open("libopapi.so"));
  return libraries;
}

// What all entries share.
struct Package {
  Package() {
    if (ours == nullptr) std::fprintf(stderr, "ascops: %s; every call goes to CANN\n", dlerror());
    cann = OpenCann();
    selection.WarnOfUnknown(EntryNames(), /*of_graphs=*/false);
  }

#define ASCOPS_FIND(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(Find({ours}, #name))
  void* ours = Open(ASCOPS_LIBRARY);
  ASCOPS_FIND(ascopsCheckAddresses);
  ASCOPS_FIND(ascopsDestroyExecutor);
  ASCOPS_FIND(ascopsExpectsWin);
  ASCOPS_FIND(ascopsGetLastError);
  std::vector<void*> cann;
  Selection selection;

  std::mutex mutex;
  // On a hit in its cache, torch_npu gives our second phase an executor of CANN's. Nothing may be
  // read through a pointer that is not in this set.
  std::unordered_set<const aclOpExecutor*> executors;
  std::vector<const Router*> routers;
};

void ReportAll();

Package& ThePackage() {
  static Package& package = []() -> Package& {
    if (WantsReport()) std::atexit(ReportAll);
    return *new Package;
  }();
  return package;
}

void ReportAll() {
  const std::lock_guard lock(ThePackage().mutex);
  std::fprintf(stderr, "ascops: %-40s %12s %12s %12s\n", "entry", "on ascops", "on CANN",
               "refused");
  for (const Router* router : ThePackage().routers) router->Report();
}

}  // namespace

Router::Router(const char* entry) : entry_(entry) {
  Package& package = ThePackage();
  const std::string first = std::string(entry) + "GetWorkspaceSize";
  ours_ = {Find({package.ours}, first), Find({package.ours}, entry)};
  cann_ = {Find(package.cann, first), Find(package.cann, entry)};
  take_ = cann_.first != nullptr ? package.selection.Of(entry) : Take::kAlways;
  if (ours_.first == nullptr) take_ = Take::kNever;
  const std::lock_guard lock(package.mutex);
  package.routers.push_back(this);
}

bool Router::Keeps(aclnnStatus status, aclOpExecutor** executor) {
  Package& package = ThePackage();
  aclOpExecutor* made = status == ACLNN_SUCCESS ? *executor : nullptr;
  // By the second phase it would be too late to ask CANN.
  const bool refused = made == nullptr || package.ascopsCheckAddresses(made) != ACLNN_SUCCESS;
  if (!refused && (take_ == Take::kAlways || package.ascopsExpectsWin(made, kOverheadUs))) {
    const std::lock_guard lock(package.mutex);
    package.executors.insert(made);
    return true;
  }
  refused_ += refused ? 1 : 0;
  if (made != nullptr) *executor = nullptr;
  package.ascopsDestroyExecutor(made);
  return false;
}

aclnnStatus Router::SecondPhase(void* workspace, uint64_t size, aclOpExecutor* executor,
                                aclrtStream stream) {
  using Function = aclnnStatus (*)(void*, uint64_t, aclOpExecutor*, aclrtStream);
  Package& package = ThePackage();
  // It leaves the set before it is freed, since CANN may be given the same address next.
  std::unique_lock lock(package.mutex);
  const bool is_ours = package.executors.erase(executor) == 1;
  lock.unlock();
  void* phase = (is_ours ? ours_ : cann_).second;
  if (phase == nullptr) return ReportMissing();
  ++(is_ours ? on_ascops_ : on_cann_);
  const aclnnStatus status = reinterpret_cast<Function>(phase)(workspace, size, executor, stream);
  // torch_npu shows only CANN's messages.
  if (is_ours && status != ACLNN_SUCCESS)
    std::fprintf(stderr, "ascops: %s\n", package.ascopsGetLastError());
  return status;
}

aclnnStatus Router::ReportMissing() const {
  std::fprintf(stderr, "ascops: CANN's libraries have no %s to pass this call to. %s\n", entry_,
               take_ == Take::kNever ? "" : ThePackage().ascopsGetLastError());
  return ACLNN_ERR_INNER;
}

void Router::Report() const {
  std::fprintf(stderr, "ascops: %-40s %12" PRIu64 " %12" PRIu64 " %12" PRIu64 "\n", entry_,
               on_ascops_.load(), on_cann_.load(), refused_.load());
}

}  // namespace ascops
