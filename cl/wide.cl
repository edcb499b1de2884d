// Wide is Real, or if EMULATES_DOUBLE a float and its error. Such a pair has about 48 bits, so that results
// of up to 16 come out as they do in float64.

// See cpp/plan/picture.h.
#define LEAST_ALPHA 0x1p-31f

#if EMULATES_DOUBLE

typedef struct {
  float high, low;
} Wide;

INLINE Wide to_wide(float value) { return MAKE(Wide){value, 0}; }
INLINE Wide wide_of_whole(long whole) { return MAKE(Wide){whole, whole - (long)(float)whole}; }
INLINE float rounded(Wide a) { return a.high; }

// `large` is the rounded result, or near it. One that is not finite has no error.
INLINE Wide pair_of(float large, float small) {
  const float high = large + small;
  return isfinite(high) ? (MAKE(Wide){high, small - (high - large)}) : to_wide(large);
}

INLINE Wide plus(Wide a, Wide b) {
  const float sum = a.high + b.high, part = sum - a.high;
  return pair_of(sum, ((a.high - (sum - part)) + (b.high - part)) + (a.low + b.low));
}

INLINE Wide times(Wide a, Wide b) {
  const float product = a.high * b.high;
  return pair_of(product, fma(a.high, b.high, -product) + fma(a.high, b.low, a.low * b.high));
}

INLINE Wide over(Wide a, Wide b) {
  const float rough = exact_quotient(a.high, b.high);
  return pair_of(rough, exact_quotient(fma(-rough, b.low, fma(-rough, b.high, a.high) + a.low), b.high));
}

INLINE Wide root_of(Wide a) {
  const float rough = exact_root(a.high);
  return pair_of(rough, exact_quotient(fma(-rough, rough, a.high) + a.low, 2 * rough));
}

// To the odd one of the floats on either side, so that a second rounding is as good as the only one.
INLINE float rounded_to_odd(Wide a) {
  const int bits = as_int(a.high);
  return a.low == 0 || bits & 1 ? a.high : as_float(bits + ((a.low < 0) == (a.high < 0) ? 1 : -1));
}

#else

typedef Real Wide;
#define to_wide(value) ((Real)(value))
#define wide_of_whole to_wide
#define rounded(a) (a)
#define rounded_to_odd rounded
#define plus(a, b) ((a) + (b))
#define times(a, b) ((a) * (b))
#if USES_DOUBLE
#define over(a, b) ((a) / (b))
#define root_of sqrt
#else
#define over exact_quotient
#define root_of exact_root
#endif

#endif
