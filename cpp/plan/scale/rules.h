// How pyacl, and each library that `like` names, fills in arguments and weighs one axis.
#pragma once

#include "plan/scale/taps.h"

namespace pyacl {

// Whose pass order and rounding an 8-bit scale follows.
enum class ByteFormat { own, pillow, pillow12, torch };

// A ScaleSpec's options, with none left out.
struct ScaleOptions {
  Method method;
  bool antialias;
  Sampling sampling;
  double cubic_a;
  Border border;
  ByteFormat byte_format = ByteFormat::own;
};

struct ScaleAxis {
  int64_t size, outputs;
  Interval box;
  double factor;  // 0 when a size was given

  double step() const { return (box.stop - box.start) / double(outputs); }
  bool leaves_input() const { return box.start < 0 || box.stop > double(size); }
};

struct ScaleRules {
  // Throws a ValueError for what the library does not have.
  ScaleOptions (*options)(const ScaleSpec&);
  // The length that `factor` gives an axis.
  double (*scaled_size)(double size, double factor);
  AxisTaps (*taps)(const ScaleSpec&, const ScaleOptions&, int axis, const PerAxis<ScaleAxis>&);

  bool has_box = true;        // without one, a box of whole numbers is a slice
  bool has_antialias = true;  // which preprocess then turns on
};

extern const ScaleRules kOwnRules, kPillowRules, kTorchRules, kOpenCvRules, kAclRules;
const ScaleRules& rules_of(std::optional<Like> like);

inline bool is_pillow(std::optional<Like> like) { return like == Like::pillow || like == Like::pillow12; }

// For a library that has no box. Refuses fractions.
Range whole_box(Interval box, int axis, Like like);

// pyacl's own definition. Presets whose library has no factor share its rounding.
// A filter or an area leaves the `skipped` outputs out.
AxisTaps exact_taps(const ScaleOptions& options, const ScaleAxis& axis, Range skipped = {});
SampleGrid exact_grid(const ScaleOptions& options, const ScaleAxis& axis);
double rounded_size(double size, double factor);

// The same taps before any border, as a rule without curves. Returns the first output's position, or nothing
// if they have no rule within PhaseRule's limits.
std::optional<int64_t> exact_rule(const ScaleOptions& options, const ScaleAxis& axis, PhaseRule& rule);

}  // namespace pyacl
