// The order of a tile's keys.
#pragma once

#include <vector>

#include "core/tensor.h"

namespace pyacl::cpu::median {

// Sorts `places` by their `keys`, in a time that grows with their number alone.
void sort_places(const uint64_t* keys, std::vector<uint32_t>& places, std::vector<uint64_t>& room);

}  // namespace pyacl::cpu::median
