#include <dlfcn.h>

#include <map>
#include <string>

#include "op_api/runtime/backend.h"

namespace ascops {

Launcher FindLauncher(const std::string& library, const std::string& kernel) {
  thread_local std::map<std::string, Launcher> found;
  Launcher& launcher = found[library + ' ' + kernel];
  if (launcher != nullptr) return launcher;

  static const std::string folder = [] {
    Dl_info own{};
    dladdr(reinterpret_cast<void*>(&FindLauncher), &own);
    const std::string path = own.dli_fname;
    return path.substr(0, path.rfind('/') + 1);
  }();
  // Each library has the same kernels for another instruction set, so their symbols must not mix.
  void* handle = dlopen((folder + "libascops_" + library + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    Fail(ACLNN_ERR_RUNTIME_ERROR, "no kernels for this chip (", dlerror(),
         "); reinstall ascops with a CANN toolkit that supports it");
  }
  launcher = reinterpret_cast<Launcher>(dlsym(handle, ("ascops_launch_" + kernel).c_str()));
  if (launcher == nullptr) Fail(ACLNN_ERR_INNER, dlerror());
  return launcher;
}

}  // namespace ascops
