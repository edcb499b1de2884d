// Errors, named for the Python exceptions that they become.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

namespace pyacl {

struct ValueError : std::runtime_error {
  using runtime_error::runtime_error;
};
struct TypeError : std::runtime_error {
  using runtime_error::runtime_error;
};
struct MemoryError : std::runtime_error {
  using runtime_error::runtime_error;
};
struct DeviceError : std::runtime_error {
  using runtime_error::runtime_error;
};

// Ends a long call when the interrupt check asks for it.
struct Interrupted : std::exception {};

inline std::string to_text(const std::string& text) { return text; }
inline std::string to_text(const char* text) { return text; }
std::string to_text(double value);
template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
std::string to_text(T value) {
  return std::to_string(value);
}

// Throws the parts, joined. The Python layer puts the operator's name in front.
template <class Error, class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void fail(const Parts&... parts) {
  std::string message;
  ((message += to_text(parts)), ...);
  throw Error(message);
}

}  // namespace pyacl
