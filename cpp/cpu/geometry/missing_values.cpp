#include "cpu/geometry/missing_values.h"

namespace pyacl::cpu {
namespace {

// Every processor has these, and the loops here wait on memory.
template <class Real>
struct Lanes {
  typedef Real Vector __attribute__((vector_size(16)));
  static constexpr int kCount = 16 / sizeof(Real);

  static Vector load(const void* source) {
    Vector vector;
    std::memcpy(&vector, source, sizeof vector);
    return vector;
  }
  static void store(void* target, Vector vector) { std::memcpy(target, &vector, sizeof vector); }

  template <class Mask>
  static bool any(Mask mask) {
    uint64_t halves[2];
    std::memcpy(halves, &mask, sizeof halves);
    return (halves[0] | halves[1]) != 0;
  }
};

template <class Body>
auto with_real(const ScalePlan& plan, const Body& body) {
  return plan.working_dtype == DType::f32 ? body(Tag<float>{}) : body(Tag<double>{});
}

template <class Real>
bool take_out(const ScalePlan& plan, const std::byte* items, Real* values, Real* presence, int64_t count) {
  using L = Lanes<Real>;
  const Nodata& nodata = *plan.nodata;
  const auto marker = Real(nodata.input.as_double(plan.input.dtype));
  const bool is_nan = nodata.is_nan();
  // Several 64-bit integers may have become the same double.
  const bool is_exact = is_float(plan.input.dtype) || std::fabs(marker) < 0x1p53;
  const typename L::Vector zero{}, one = zero + 1;
  auto missed = zero != zero;
  int64_t i = 0;
  for (; is_exact && i + L::kCount <= count; i += L::kCount) {
    const auto value = L::load(values + i);
    const auto is_missing = is_nan ? value != value : value == marker;
    L::store(values + i, is_missing ? zero : value), L::store(presence + i, is_missing ? zero : one);
    missed |= is_missing;
  }
  bool misses = L::any(missed);
  for (const int size = size_of(plan.input.dtype); i < count; ++i) {
    Element item;
    std::memcpy(&item.bits, items + i * size, size);
    presence[i] = !nodata.marks(item);
    if (presence[i] == 0) values[i] = 0, misses = true;
  }
  return misses;
}

// Equal taps must give exactly their value, which a quotient misses by a few roundings. So a result that is
// as near as that to one of its taps becomes that tap.
template <class Real>
class Flattener {
 public:
  Flattener(const ScalePlan& plan, const Real* values, const Real* presence)
      : plan_(plan), values_(values), presence_(presence) {}

  Real operator()(Real result, const RowCursor& row, int64_t x, int64_t channel) const {
    constexpr Real kNear = 32 * std::numeric_limits<Real>::epsilon();
    const Real tap = first_present(row, x, channel);
    return std::fabs(result - tap) <= kNear * std::fabs(tap) && std::isfinite(tap) ? tap : result;
  }

 private:
  Real first_present(const RowCursor& row, int64_t x, int64_t channel) const {
    const auto each_tap = [this](int axis, int64_t output, const auto& finds) {
      const AxisTaps& taps = plan_.axes[axis];
      for (int64_t k = 0, index = taps.first[output]; k < taps.count[output]; ++k, ++index)
        if (taps.weights[output * taps.width + k] != 0 &&
            finds(index < taps.size ? index : index - taps.size))
          return true;
      return false;
    };
    const Tensor& input = plan_.input;
    int64_t at = 0;
    const bool is_found = each_tap(kDepth, row.depth, [&](int64_t d) {
      return each_tap(kHeight, row.height, [&](int64_t h) {
        const int64_t start =
            ((row.outer * input.size[kDepth] + d) * input.size[kHeight] + h) * input.row_length() + channel;
        return each_tap(kWidth, x, [&](int64_t w) { return presence_[at = start + w * input.inner] != 0; });
      });
    });
    return is_found ? values_[at] : Real(plan_.border_value);
  }

  const ScalePlan& plan_;
  const Real *values_, *presence_;
};

template <class Real>
void divide(const ScalePlan& plan, const Flattener<Real>& flatten, Real* values, const Real* presence) {
  using L = Lanes<Real>;
  const Tensor& output = plan.output;
  const typename L::Vector most = typename L::Vector{} + std::numeric_limits<Real>::max();
  for (int64_t i = 0; i < output.elements(); i += L::kCount) {
    const auto sum = L::load(values + i), mean = sum / L::load(presence + i);
    const auto bounded = mean > most ? most : mean < -most ? -most : mean;
    L::store(values + i, sum - sum == 0 ? bounded : mean);
  }
  if (output.dtype != plan.working_dtype && size_of(output.dtype) < 8) return;  // rounding to it does as much
  constexpr int64_t kStretch = 1024;
  const int64_t length = output.row_length(), inner = output.inner;
  for (RowCursor row(output, 0); row.outer < output.outer;
       row.advance(output), values += length, presence += length) {
    for (int64_t begin = 0; begin < length; begin += kStretch) {
      // Listing them first spares a mispredicted branch for each.
      int64_t partial[kStretch], count = 0;
      for (int64_t i = begin, end = std::min(begin + kStretch, length); i < end; ++i)
        partial[count] = i, count += (presence[i] > 0) & ((presence[i] < 1) | (presence[i] > 1));
      while (count-- > 0) {
        const int64_t i = partial[count], x = inner == 1 ? i : i / inner;
        values[i] = flatten(values[i], row, x, i - x * inner);
      }
    }
  }
}

}  // namespace

bool take_out_missing(const ScalePlan& plan, const std::byte* items, const Planes& planes, int64_t count) {
  return with_real(plan, [&](auto tag) {
    using Real = typename decltype(tag)::type;
    return take_out(plan, items, reinterpret_cast<Real*>(planes.values),
                    reinterpret_cast<Real*>(planes.presence), count);
  });
}

void divide_by_presence(const ScalePlan& plan, const Planes& sources, const Planes& results) {
  with_real(plan, [&](auto tag) {
    using Real = typename decltype(tag)::type;
    const auto reals = [](std::byte* bytes) { return reinterpret_cast<Real*>(bytes); };
    divide<Real>(plan, {plan, reals(sources.values), reals(sources.presence)}, reals(results.values),
                 reals(results.presence));
  });
}

void mark_missing(const ScalePlan& plan, const std::byte* presence, std::byte* items, int64_t count) {
  with_real(plan, [&](auto real) {
    with_bits(plan.output.dtype, [&](auto bits) {
      using Bits = typename decltype(bits)::type;
      using Real = typename decltype(real)::type;
      using L = Lanes<Real>;
      const auto* shares = reinterpret_cast<const Real*>(presence);
      const auto marker = plan.nodata->output.as<Bits>();
      for (int64_t begin = 0; begin < count; begin += L::kCount) {
        if (!L::any(L::load(shares + begin) == 0)) continue;
        for (int64_t i = begin; i < std::min(begin + L::kCount, count); ++i)
          if (shares[i] == 0) reinterpret_cast<Bits*>(items)[i] = marker;
      }
    });
  });
}

}  // namespace pyacl::cpu
