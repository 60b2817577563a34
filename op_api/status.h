// Inside the library a refused call is an exception; at the C boundary it becomes a status.
#pragma once

#include <new>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "ascops/ascops.h"

namespace ascops {

struct Error : std::runtime_error {
  Error(aclnnStatus code, const std::string& message) : std::runtime_error(message), status(code) {}
  aclnnStatus status;
};

inline std::ostream& operator<<(std::ostream& text, const std::vector<int64_t>& values) {
  text << '[';
  for (size_t i = 0; i < values.size(); ++i) text << (i == 0 ? "" : ", ") << values[i];
  return text << ']';
}

template <typename... Parts>
[[noreturn]] void Fail(aclnnStatus status, const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(status, message.str());
}

template <typename... Parts>
void Require(bool condition, const Parts&... parts) {
  if (!condition) Fail(ACLNN_ERR_PARAM_INVALID, parts...);
}

inline void RequireNotNull(const void* pointer, const char* name) {
  if (pointer == nullptr) Fail(ACLNN_ERR_PARAM_NULLPTR, name, " must not be null");
}

inline thread_local std::string last_error;

template <typename Body>
aclnnStatus Guard(const char* entry, Body body) noexcept {
  const auto report = [entry](aclnnStatus status, const char* message) {
    last_error = std::string(entry) + ": " + message;
    return status;
  };
  try {
    body();
    return ACLNN_SUCCESS;
  } catch (const Error& error) {
    return report(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return report(ACL_ERROR_BAD_ALLOC, "out of memory");
  } catch (const std::exception& error) {
    return report(ACLNN_ERR_INNER, error.what());
  }
}

}  // namespace ascops
