// A median compares keys: signed integers of an element's size, in the elements' order. Both zeros are 0, and
// every NaN is the greatest key.
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::median {

template <class Key>
class Keys {
 public:
  using V = Vec<Key>;
  using Bits = std::make_unsigned_t<Key>;
  static constexpr Key kLeast = std::numeric_limits<Key>::min(), kGreatest = std::numeric_limits<Key>::max();
  static constexpr int lanes = kLanes<Key>;

  explicit Keys(const PoolPlan& plan)
      : are_floats(is_float(plan.input.dtype)),
        has_nodata(plan.nodata),
        marker(has_nodata ? Key(plan.nodata->input.bits) : 0),
        flip_(is_signed_integer(plan.input.dtype) ? 0 : kLeast),
        infinity_(Key(infinity_bits(plan.input.dtype))),
        missing_(of(splat(marker))[0]),
        border(of(splat(Key(plan.border_value.bits)))[0]) {}

  PYACL_INLINE V of(V elements) const {
    if (!are_floats) return elements ^ flip_;
    const V magnitudes = elements & kGreatest;
    return magnitudes > infinity_ ? splat(kGreatest) : elements < 0 ? -magnitudes : magnitudes;
  }

  PYACL_INLINE V elements_of(V keys) const {
    return !are_floats ? keys ^ flip_ : keys < 0 ? V(-Vec<Bits>(keys)) | kLeast : keys;
  }
  Key element_of(Key key) const {
    return !are_floats ? key ^ flip_ : key < 0 ? Key(-Bits(key)) | kLeast : key;
  }

  // For a key, or a vector of them.
  template <class T>
  PYACL_INLINE auto are_missing(T keys) const {
    return keys == missing_;
  }
  bool is_nan(Key key) const { return are_floats && key == kGreatest; }

  // Converts `count` elements, and may write up to a vector more. Returns the greatest key of each lane.
  // Prefetches what lies `ahead` bytes on.
  PYACL_INLINE V convert(const Key* elements, Key* keys, int64_t count, int64_t ahead) const {
    const Keys own = *this;  // which stores cannot change
    if (count < lanes) {
      const V some = own.of(load_partial<V>(elements, count * sizeof(Key)));
      return store(keys, some), some;
    }
    V greatest = splat(kLeast);
    for (int64_t next = 0; next < count; next += lanes) {
      const int64_t at = std::min(next, count - lanes);
      prefetch(elements + at, ahead);
      const V some = own.of(load(elements + at));
      store(keys + at, some);
      greatest = max(greatest, some);
    }
    return greatest;
  }

  bool are_floats, has_nodata;
  Key marker;  // as an element

 private:
  Key flip_, infinity_, missing_;

 public:
  Key border;
};

// One output's lower and upper middle elements.
template <class Key>
void write_middles(const PoolPlan& plan, const Buffers& buffers, const RowCursor& row, int64_t at, Key lower,
                   Key upper) {
  row.in<Key>(buffers.output)[at] = lower;
  if (plan.writes_middles()) row.in<Key>(buffers.indices)[at] = upper;
}

template <template <class> class Typed, class... Arguments>
KernelPtr for_keys_of(const PoolPlan& plan, const Arguments&... arguments) {
  return with_bits(plan.input.dtype, [&](auto tag) -> KernelPtr {
    return std::make_unique<Typed<std::make_signed_t<typename decltype(tag)::type>>>(plan, arguments...);
  });
}

// Whether the kernel of sliding 3x3 and 5x5 windows takes the plan.
bool takes_squares(const PoolPlan& plan);

// About what each way takes for one result.
double network_nanoseconds(const PoolPlan& plan);
double sliding_nanoseconds(const PoolPlan& plan);
double selection_nanoseconds(const PoolPlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::median
