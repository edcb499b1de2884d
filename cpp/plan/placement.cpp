// Where an image lands on preprocess's canvas.
#include <algorithm>

#include "plan/preprocess.h"
#include "plan/scale/rules.h"

namespace pyacl {
namespace {

// Products of whole sizes are exact in it, so ties do not depend on rounding.
struct Ratio {
  double numerator, denominator;
  bool operator<(Ratio other) const { return numerator * other.denominator < other.numerator * denominator; }
};

void check_extent(int64_t value, const char* argument) {
  if (value < 1 || value > kMaxExtent) {
    fail<ValueError>(argument, " must be between 1 and ", kMaxExtent, ", got ", value);
  }
}

std::optional<FitLike> rounding_of(const Framing& framing) {
  if (framing.fit_like || framing.fit != Fit::crop || !is_pillow(framing.like)) return framing.fit_like;
  return FitLike::torchvision;
}

Ratio uniform_factor(const Framing& framing, const PerAxis<double>& lengths) {
  if (framing.resize) return {double(*framing.resize), std::min(lengths[kHeight], lengths[kWidth])};
  const Ratio down{double(framing.canvas[kHeight]), lengths[kHeight]},
      across{double(framing.canvas[kWidth]), lengths[kWidth]};
  return framing.fit == Fit::crop ? std::max(down, across) : std::min(down, across);
}

int64_t scaled_size(const Framing& framing, double length, Ratio factor) {
  const std::optional<FitLike> like = rounding_of(framing);
  const double exact = length * factor.numerator / factor.denominator;
  // A fractional box that should scale to a whole number may miss it by a rounding.
  const double slack =
      length == std::floor(length) && factor.denominator == std::floor(factor.denominator) ? 0 : 1e-9;
  const double scaled = like == FitLike::ultralytics
                            ? std::nearbyint(length * (factor.numerator / factor.denominator))
                            : std::floor(exact + slack + (like ? 0 : 0.5));
  if (!(scaled <= double(kMaxExtent))) {
    fail<ValueError>("fit=\"crop\" would scale an axis of ", length, " to ", scaled, "; the limit is ",
                     kMaxExtent);
  }
  return std::max<int64_t>(1, int64_t(scaled));
}

AxisPlacement centre(const Framing& framing, Interval shown, int64_t scaled, int64_t canvas) {
  const std::optional<FitLike> like = rounding_of(framing);
  if (scaled <= canvas) {
    const int64_t margin = (canvas - scaled + (like == FitLike::transformers)) / 2;
    return {shown, scaled, {0, scaled}, {margin, margin + scaled}};
  }
  const int64_t excess = scaled - canvas;
  const int64_t cut =
      like == FitLike::torchvision ? divide_rounded<int64_t>(excess, 2, Rounding::half_even) : excess / 2;
  return {shown, scaled, {cut, cut + canvas}, {0, canvas}};
}

}  // namespace

void check_framing(const Framing& framing) {
  for (const int axis : {kHeight, kWidth}) check_extent(framing.canvas[axis], "size");
  if (framing.fit_like) {
    const Fit fit = framing.fit_like == FitLike::ultralytics ? Fit::letterbox : Fit::crop;
    if (framing.fit != fit)
      fail<ValueError>("fit_like=\"", name_of(*framing.fit_like), "\" needs fit=\"", name_of(fit), "\"");
  }
  if (!framing.resize) return;
  if (framing.fit != Fit::crop) fail<ValueError>("resize=", *framing.resize, " needs fit=\"crop\"");
  check_extent(*framing.resize, "resize");
}

PerAxis<AxisPlacement> place(const Framing& framing, const PerAxis<int64_t>& source, const ImageBox& box) {
  check_framing(framing);
  check_extent(source[kHeight], "an image's height");
  check_extent(source[kWidth], "an image's width");

  PerAxis<Interval> boxes{};
  PerAxis<double> lengths{};
  for (const int axis : {kHeight, kWidth}) {
    if (box) check_box((*box)[axis], axis);
    boxes[axis] = box ? snapped((*box)[axis], source[axis]) : Interval{0, double(source[axis])};
    lengths[axis] = boxes[axis].stop - boxes[axis].start;
  }
  PerAxis<AxisPlacement> axes;
  for (const int axis : {kHeight, kWidth}) {
    const int64_t canvas = framing.canvas[axis];
    const Interval shown = boxes[axis];
    const int64_t scaled = framing.fit == Fit::stretch
                               ? canvas
                               : scaled_size(framing, lengths[axis], uniform_factor(framing, lengths));
    AxisPlacement& placed = axes[axis] = centre(framing, shown, scaled, canvas);
    placed.scale = double(scaled) / (shown.stop - shown.start);
    placed.offset = double(placed.canvas.begin - placed.kept.begin) - shown.start * placed.scale;
  }
  return axes;
}

}  // namespace pyacl
