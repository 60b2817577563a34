// The errors that strict mode raises.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace emulator {

// As a trailing default argument, this is the kernel line that made the call.
struct Site {
  explicit Site(const char* file_name = __builtin_FILE(), int line_number = __builtin_LINE())
      : file(file_name), line(line_number) {}
  const char* file;
  int line;
};

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
[[noreturn]] __attribute__((noinline, cold)) void Refuse(Site site, const char* rule,
                                                         Parts... parts) {
  const std::string path = site.file;
  std::ostringstream message;
  message << path.substr(path.rfind('/') + 1) << ':' << site.line << ": [" << rule << "] ";
  (message << ... << parts);
  throw Refusal(message.str());
}

// Checks a value against the instruction field that must hold it.
inline void CheckField(Site site, const char* field, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) {
    Refuse(site, "field-width", field, " is ", value, ", outside [", least, ", ", most, "]");
  }
}

// A parameter that is narrow in the vendor's signature. Keeping the caller's value lets strict mode
// refuse what the chip would silently truncate.
template <typename Narrow>
struct Field {
  Field(int64_t wide = 0) : value(wide) {}  // NOLINT(google-explicit-constructor)
  void Check(Site site, const char* name, int64_t least = 0) const {
    CheckField(site, name, value, least, static_cast<Narrow>(-1));
  }
  operator int64_t() const { return value; }  // NOLINT(google-explicit-constructor)
  int64_t value;
};

}  // namespace emulator

#define EMULATOR_SITE ::emulator::Site site = ::emulator::Site()
