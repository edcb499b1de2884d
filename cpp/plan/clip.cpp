#include "plan/clip.h"

#include "core/error.h"

namespace pyacl {

Clip::Clip(DType result_dtype, Element least, Element greatest, const std::optional<Nodata>& nodata)
    : dtype(result_dtype), low(least), high(greatest), marked(nodata ? nodata->output : Element{}, dtype) {
  const uint64_t sign = sign_bit(dtype);
  flip = is_float(dtype) || is_signed_integer(dtype) ? 0 : sign;
  magnitude = is_float(dtype) ? sign - 1 : 0;
  infinity = is_float(dtype) ? infinity_bits(dtype) : 0;
  if (!nodata || nodata->is_nan()) return;
  has_marker = true;
  if (nodata->collides(low) && nodata->collides(high))
    fail<ValueError>("clip leaves only the value of nodata; widen it");
  if (nodata->collides(low)) low = nodata->above;
  if (nodata->collides(high)) high = nodata->below;
}

}  // namespace pyacl
