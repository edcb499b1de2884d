// Enums whose enumerators are spelled as users spell them. The declaration is the only table of names:
// messages, Python's checks and the OpenCL programs all take theirs from it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#define PYACL_NAMED_ENUM(Name, ...)          \
  enum class Name : uint8_t { __VA_ARGS__ }; \
  constexpr const char* declared_names(Name) { return #__VA_ARGS__; }

namespace pyacl {

std::vector<std::string> split_names(const char* declared);

// In the order of the enumerators.
template <class Enum>
const std::vector<std::string>& names_of() {
  static const auto& names = *new std::vector<std::string>(split_names(declared_names(Enum{})));
  return names;
}

template <class Enum>
const char* name_of(Enum value) {
  return names_of<Enum>()[size_t(value)].c_str();
}

}  // namespace pyacl
