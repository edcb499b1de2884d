#include "cpu/scale/nodata/rows.h"

#include "cpu/scale/real/elements.h"

namespace pyacl::cpu::PYACL_TARGET::nodata {
namespace {

template <class T, class Real>
constexpr bool kLoadsQuickly =
    sizeof(Real) == 4 ? sizeof(T) <= 2 || std::is_same_v<T, float>
                      : std::is_floating_point_v<T> || (std::is_integral_v<T> && sizeof(T) <= 2);

template <class Real, class T>
PYACL_INLINE Vec<Real> load_values(const T* items) {
  if constexpr (sizeof(Real) == 4 || std::is_floating_point_v<T>) {
    return real::load_real<T, Real>(items);
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return to_double((widen_half_vector(reinterpret_cast<const uint8_t*>(items)) ^ 128) - 128);
  } else {
    return to_double(widen_half_vector(items));
  }
}

template <class T, class Real, bool KeepsFlatRegions, bool MissesNan>
void join(const typename RowJoiner<Real>::Group& group, int64_t count, Real* totals, int64_t room) {
  using Sum = Total<Real, KeepsFlatRegions>;
  constexpr int lanes = kLanes<Real>, vectors = 8 / Sum::kParts;
  const Vec<Real> marker = splat(group.marker);
  const int64_t taps = group.count, ahead = group.ahead;
  const bool continues = group.continues;
  // The last vector overlaps the one before, which replaces the totals that it continues.
  const int64_t last = count - lanes;
  const Sum before_last = continues ? Sum::at(totals + last, room) : Sum{};
  const auto join_at = [&](auto many, int64_t x) PYACL_INLINED {
    constexpr int n = decltype(many)::value;
    Sum sums[n] = {};
    for (int64_t k = 0; k < taps; ++k) {
      const T* const items = reinterpret_cast<const T*>(group.rows[k]) + x;
      prefetch_span<n * lanes * sizeof(T)>(items, ahead);
      const Vec<Real> weight = splat(group.weights[k]);
      PYACL_UNROLL
      for (int v = 0; v < n; ++v) {
        const Vec<Real> value = load_values<Real>(items + v * lanes);
        sums[v].add_element(weight, value, MissesNan ? value == value : value != marker);
      }
    }
    PYACL_UNROLL
    for (int v = 0; v < n; ++v) {
      if (continues)
        sums[v].add(splat(Real(1)),
                    n == 1 && x == last ? before_last : Sum::at(totals + x + v * lanes, room));
      sums[v].put(totals + x + v * lanes, room);
    }
  };
  int64_t x = 0;
  for (; x + vectors * lanes <= count; x += vectors * lanes)
    join_at(std::integral_constant<int, vectors>{}, x);
  for (; x < count; x += lanes) join_at(std::integral_constant<int, 1>{}, std::min(x, last));
}

template <class T, class Real>
auto join_for(bool keeps_flat_regions, [[maybe_unused]] bool misses_nan) {
  if constexpr (!std::is_integral_v<T>) {
    if (misses_nan) return keeps_flat_regions ? join<T, Real, true, true> : join<T, Real, false, true>;
  }
  return keeps_flat_regions ? join<T, Real, true, false> : join<T, Real, false, false>;
}

}  // namespace

template <class Real>
RowJoiner<Real>::RowJoiner(const ScalePlan& plan, bool keeps_flat_regions, int64_t room)
    : lines_(plan), room_(room), row_length_(plan.input.row_length()), size_(size_of(plan.input.dtype)) {
  with_type(plan.input.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    reads_in_place_ = kLoadsQuickly<T, Real>;
    join_ = join_for<std::conditional_t<kLoadsQuickly<T, Real>, T, Real>, Real>(
        keeps_flat_regions, std::isnan(lines_.input_marker));
  });
}

template <class Real>
void RowJoiner<Real>::operator()(const std::vector<RowTap<Real>>& taps, Range elements, Real* totals,
                                 Real* lines) const {
  const int64_t count = elements.size(), tap_count = int64_t(taps.size());
  const int64_t length = std::max<int64_t>(count, kLanes<Real>);
  const bool stays = reads_in_place_ && elements.begin + length <= row_length_;
  Group group;
  group.marker = lines_.input_marker;
  group.ahead = count * size_;
  for (int64_t first = 0; first == 0 || first < tap_count; first += kGroup) {
    group.count = int(std::min<int64_t>(kGroup, tap_count - first));
    group.continues = first > 0;
    for (int k = 0; k < group.count; ++k) {
      group.rows[k] = taps[first + k].row + elements.begin * size_;
      group.weights[k] = taps[first + k].weight;
      if (stays) continue;
      Real* const line = lines + k * room_;
      store(line, Vec<Real>{});
      reads_in_place_ ? copy_few<kVectorBytes / 2>(line, group.rows[k], count * size_)
                      : lines_.read(group.rows[k], count, line);
      group.rows[k] = reinterpret_cast<const std::byte*>(line);
    }
    join_(group, length, totals, room_);
  }
}

template class RowJoiner<float>;
template class RowJoiner<double>;

}  // namespace pyacl::cpu::PYACL_TARGET::nodata
