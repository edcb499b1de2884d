#include "cpu/pool/selection/tally.h"

namespace pyacl::cpu::pool {

void Tally::add(uint64_t label, int64_t times) {
  size_t slot = (label * 0x9e3779b97f4a7c15) >> shift_;
  for (; slots_[slot].count != 0; slot = (slot + 1) & (slots_.size() - 1)) {
    if (slots_[slot].label == label) return void(slots_[slot].count += times);
  }
  insert(slot, {label, times});
}

void Tally::insert(size_t slot, Entry entry) {
  slots_[slot] = entry;
  used_.push_back(slot);
  if (used_.size() * 3 < slots_.size()) return;
  std::vector<Entry> old(slots_.size() * 2);
  old.swap(slots_);
  used_.clear();
  --shift_;
  for (const Entry& held : old)
    if (held.count != 0) add(held.label, held.count);
}

// Label images are mostly long runs, which are compared 16 bytes at a time and counted at once.
template <class T>
void Tally::add(const T* elements, int64_t count, int64_t step) {
  constexpr int64_t kBlock = 16 / sizeof(T);
  for (int64_t i = 0; i < count;) {
    const T* first = elements + i * step;
    int64_t run = 1;
    while (step == 1 && i + run + kBlock <= count && std::memcmp(first + run - 1, first + run, 16) == 0)
      run += kBlock;
    add(*first, run);
    const int64_t end = std::min(count, i + run + (run == 1 ? 16 : 0));
    for (i += run; i < end; ++i) add(elements[i * step], 1);
  }
}

void Tally::add(const std::byte* elements, int size, int64_t count, int64_t step) {
  with_bits(size, [&](auto tag) {
    add(reinterpret_cast<const typename decltype(tag)::type*>(elements), count, step);
  });
}

Element Tally::winner(DType dtype, const std::optional<Nodata>& nodata) {
  const uint64_t flip = unsigned_flip(dtype);
  Entry best{nodata ? nodata->input.bits : 0};
  drain([&](Entry entry) {
    if (nodata && nodata->marks({entry.label})) return;
    if (entry.count > best.count || (entry.count == best.count && (entry.label ^ flip) < (best.label ^ flip)))
      best = entry;
  });
  return {best.label};
}

}  // namespace pyacl::cpu::pool
