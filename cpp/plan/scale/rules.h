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
  int lobes = 3;  // on each side of a Lanczos filter or a spline
};

// What decides whether a signal's axis keeps its rule, and in which form.
struct SignalUse {
  int64_t channels;  // all that share the axis's taps
  int element_bytes;
  DType sums;          // one whose accuracy the curves must have
  bool skips_missing;  // the weights of present taps are scaled
  bool has_kernel;     // that follows a Polyphase, if the taps are weighted
  bool may_pick;       // the same if they only pick, and inside
};

struct ScaleAxis {
  int64_t size, outputs;
  Interval box;
  double factor;                      // 0 when a size was given
  std::optional<SignalUse> signal{};  // only on a long axis beside which none changes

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
AxisTaps exact_taps(const ScaleOptions& options, const ScaleAxis& axis);
ExactRule exact_numbers(const ScaleOptions& options, const ScaleAxis& axis);
SampleGrid exact_grid(const ScaleOptions& options, const ScaleAxis& axis);
double rounded_size(double size, double factor);

}  // namespace pyacl
