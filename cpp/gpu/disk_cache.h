// Values that outlast the process: compiled programs and the tuner's choices. Anything that goes wrong,
// from a damaged file to a read-only disk, is only a miss.
#pragma once

#include <optional>
#include <string>

namespace pyacl::gpu {

std::optional<std::string> load_cached(const std::string& key);
void store_cached(const std::string& key, const std::string& value);

}  // namespace pyacl::gpu
