#include "core/named_enum.h"

namespace pyacl {

std::vector<std::string> split_names(const char* declared) {
  std::vector<std::string> names(1);
  for (; *declared; ++declared) {
    if (*declared == ',') {
      names.emplace_back();
    } else if (*declared != ' ') {
      names.back() += *declared;
    }
  }
  return names;
}

}  // namespace pyacl
