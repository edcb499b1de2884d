#include "plan/min_valid.h"

#include "core/error.h"

namespace pyacl {
namespace {

const Nodata& required(const std::optional<Nodata>& marker) {
  if (!marker) fail<ValueError>("min_valid needs nodata, which it gives where too few taps are present");
  return *marker;
}

}  // namespace

MinValid::MinValid(Given least, const std::optional<Nodata>& marker, double slack)
    : nodata(required(marker)), is_share(std::holds_alternative<double>(least)) {
  if (!is_share) {
    lowest = float(std::get<int64_t>(least));
    return;
  }
  const double share = std::get<double>(least);
  if (!(share >= 0 && share <= 1))
    fail<ValueError>("min_valid is ", share, "; a float must be from 0 to 1, and a number of taps an int");
  highest = float((1 - share) * (1 + slack));
}

}  // namespace pyacl
