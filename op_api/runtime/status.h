// Inside the library a failed call is an exception; at the C boundary it becomes a status.
#pragma once

#include <new>
#include <string_view>

#include "ascops/ascops.h"
#include "op_host/common/checks.h"

namespace ascops {

struct Error : std::runtime_error {
  Error(aclnnStatus code, const std::string& message) : std::runtime_error(message), status(code) {}
  aclnnStatus status;
};

template <typename... Parts>
[[noreturn]] void Fail(aclnnStatus status, const Parts&... parts) {
  throw Error(status, Text(parts...));
}

inline void RequireNotNull(const void* pointer, const char* name) {
  if (pointer == nullptr) Fail(ACLNN_ERR_PARAM_NULLPTR, name, " must not be null");
}

inline thread_local std::string last_error;

template <typename Body>
aclnnStatus Guard(std::string_view entry, Body body) noexcept {
  const auto report = [entry](aclnnStatus status, const char* message) {
    last_error = std::string(entry) + ": " + message;
    return status;
  };
  try {
    body();
    return ACLNN_SUCCESS;
  } catch (const InvalidArgument& error) {
    return report(ACLNN_ERR_PARAM_INVALID, error.what());
  } catch (const Error& error) {
    return report(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return report(ACL_ERROR_BAD_ALLOC, "out of memory");
  } catch (const std::exception& error) {
    return report(ACLNN_ERR_INNER, error.what());
  }
}

}  // namespace ascops
