// Counts labels, in time that follows the taps and memory that follows the distinct labels.
#pragma once

#include <optional>
#include <vector>

#include "core/tensor.h"
#include "plan/nodata.h"

namespace pyacl::cpu::pool {

// A label is an element's bits, zero-extended.
class Tally {
 public:
  struct Entry {
    uint64_t label = 0;
    int64_t count = 0;
  };

  void add(uint64_t label, int64_t times);

  // Adds `count` elements of `size` bytes, `step` elements apart.
  void add(const std::byte* elements, int size, int64_t count, int64_t step);

  // Calls `body(Entry)` for each distinct label, and starts afresh.
  template <class Body>
  void drain(const Body& body) {
    for (const size_t slot : used_) {
      body(slots_[slot]);
      slots_[slot].count = 0;
    }
    used_.clear();
  }

  // The most frequent label that is not missing, and of those the smallest; or else the marker. It drains.
  Element winner(DType dtype, const std::optional<Nodata>& nodata);

 private:
  template <class T>
  void add(const T* elements, int64_t count, int64_t step);
  void insert(size_t slot, Entry entry);

  int shift_ = 64 - 10;
  std::vector<Entry> slots_ = std::vector<Entry>(1024);
  std::vector<size_t> used_;
};

}  // namespace pyacl::cpu::pool
