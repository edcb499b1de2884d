// Where an image lands on preprocess's canvas.
#include <algorithm>

#include "plan/preprocess.h"
#include "plan/scale/rules.h"

namespace pyacl {
namespace {

// Exact, so that ties do not depend on rounding.
struct Ratio {
  int64_t numerator, denominator;
  bool operator<(Ratio other) const { return numerator * other.denominator < other.numerator * denominator; }
};

void check_extent(int64_t value, const char* argument) {
  if (value < 1 || value > kMaxExtent) {
    fail<ValueError>(argument, " must be between 1 and ", kMaxExtent, ", got ", value);
  }
}

bool rounds_like_torchvision(const Framing& framing) {
  return rules_of(framing.like).crops_like_torchvision && framing.fit == Fit::crop;
}

Ratio uniform_factor(const Framing& framing, const PerAxis<int64_t>& source) {
  if (framing.resize) return {*framing.resize, std::min(source[kHeight], source[kWidth])};
  const Ratio down{framing.canvas[kHeight], source[kHeight]}, across{framing.canvas[kWidth], source[kWidth]};
  return framing.fit == Fit::crop ? std::max(down, across) : std::min(down, across);
}

int64_t scaled_size(const Framing& framing, int64_t size, Ratio factor) {
  const int64_t half = rounds_like_torchvision(framing) ? 0 : factor.denominator / 2;
  const int64_t scaled = std::max<int64_t>(1, (size * factor.numerator + half) / factor.denominator);
  if (scaled > kMaxExtent) {
    fail<ValueError>("fit=\"crop\" would scale an axis of ", size, " to ", scaled, "; the limit is ",
                     kMaxExtent);
  }
  return scaled;
}

AxisPlacement centre(const Framing& framing, int64_t scaled, int64_t canvas) {
  if (scaled <= canvas) {
    const int64_t margin = (canvas - scaled) / 2;
    return {scaled, {0, scaled}, {margin, margin + scaled}};
  }
  const int64_t excess = scaled - canvas;
  const int64_t cut =
      rounds_like_torchvision(framing) ? divide_rounded<int64_t>(excess, 2, Rounding::half_even) : excess / 2;
  return {scaled, {cut, cut + canvas}, {0, canvas}};
}

}  // namespace

void check_framing(const Framing& framing) {
  for (const int axis : {kHeight, kWidth}) check_extent(framing.canvas[axis], "size");
  if (!framing.resize) return;
  if (framing.fit != Fit::crop) fail<ValueError>("resize=", *framing.resize, " needs fit=\"crop\"");
  check_extent(*framing.resize, "resize");
}

PerAxis<AxisPlacement> place(const Framing& framing, const PerAxis<int64_t>& source, const ImageBox& box) {
  check_framing(framing);
  if (box && framing.fit != Fit::stretch) {
    fail<ValueError>("box is stretched over the whole result, so it cannot be combined with fit=\"",
                     name_of(framing.fit), "\"");
  }
  check_extent(source[kHeight], "an image's height");
  check_extent(source[kWidth], "an image's width");

  PerAxis<AxisPlacement> axes;
  for (const int axis : {kHeight, kWidth}) {
    const int64_t canvas = framing.canvas[axis];
    const Interval shown = box ? (*box)[axis] : Interval{0, double(source[axis])};
    if (!(shown.start >= 0 && shown.start < shown.stop && shown.stop <= double(source[axis]))) {
      fail<ValueError>("box must have 0 <= start < stop <= ", source[axis], " on the ", axis_name(axis),
                       " axis, got (", shown.start, ", ", shown.stop, ")");
    }
    const int64_t scaled = framing.fit == Fit::stretch
                               ? canvas
                               : scaled_size(framing, source[axis], uniform_factor(framing, source));
    AxisPlacement& placed = axes[axis] = centre(framing, scaled, canvas);
    placed.scale = double(scaled) / (shown.stop - shown.start);
    placed.offset = double(placed.canvas.begin - placed.kept.begin) - shown.start * placed.scale;
  }
  return axes;
}

}  // namespace pyacl
