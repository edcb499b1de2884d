// How pyacl, and each library that `like` names, fills in arguments and weighs one axis.
#pragma once

#include "plan/scale_taps.h"

namespace pyacl {

// A ScaleSpec's options, with none left out.
struct ScaleOptions {
  Method method;
  bool antialias;
  Sampling sampling;
  double cubic_a;
  Border border;
};

struct ScaleAxis {
  int64_t size, outputs;
  Interval box;
  double factor;  // 0 when a size was given
};

struct ScaleRules {
  // Throws a ValueError for what the library does not have.
  ScaleOptions (*options)(const ScaleSpec&);
  // The length that `factor` gives an axis.
  double (*scaled_size)(double size, double factor);
  AxisTaps (*taps)(const ScaleSpec&, const ScaleOptions&, int axis, const PerAxis<ScaleAxis>&);
};

extern const ScaleRules kOwnRules, kPillowRules, kTorchRules, kOpenCvRules, kAclRules;

// pyacl's own definition, which the presets share where their library follows it.
AxisTaps exact_taps(const ScaleOptions& options, const ScaleAxis& axis);
double rounded_size(double size, double factor);

const char* method_name(Method method);
const char* sampling_name(Sampling sampling);

}  // namespace pyacl
