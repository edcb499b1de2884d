#include "core/error.h"

#include <cstdio>

namespace pyacl {

std::string to_text(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.10g", value);
  return text;
}

}  // namespace pyacl
