// Where the windows of pooling and pad lie on one axis.
#pragma once

#include <algorithm>

#include "plan/border.h"
#include "plan/plan.h"

namespace pyacl {

// `count` taps at `start`, `start + dilation` and so on. Position 0 is the input's first element.
struct Window {
  int64_t start, count;
};

struct WindowAxis {
  int64_t size = 1, outputs = 1;
  int64_t kernel = 1;  // with uneven bins, the longest
  int64_t stride = 1, dilation = 1;
  int64_t before = 0, after = 0;  // `before` is negative in a part that starts after its input does
  Border border = Border::exclude;

  // Adaptive pooling whose bins are uneven; even ones become a kernel and a stride. The sizes are the
  // whole plan's, and the offsets place a part within it.
  struct Bins {
    int64_t count = 0, size = 0, first_output = 0, first_input = 0;
  } bins;

  bool is_adaptive() const { return bins.count != 0; }
  int64_t span() const { return (kernel - 1) * dilation + 1; }

  // The taps of an output, padding included, less those that overhang the padding.
  Window window(int64_t output) const {
    if (is_adaptive()) {
      const int64_t bin = output + bins.first_output, start = bin * bins.size / bins.count;
      return {start - bins.first_input, ceil_div((bin + 1) * bins.size, bins.count) - start};
    }
    const int64_t start = output * stride - before, room = size + after - start;
    return {start, room >= span() ? kernel : ceil_div(room, dilation)};
  }

  // The window's taps that lie inside the input. There may be none.
  Window inside(int64_t output) const {
    const Window all = window(output);
    if (all.start >= 0 && all.start + (all.count - 1) * dilation < size) return all;
    if (dilation == 1) {
      const int64_t start = std::max<int64_t>(all.start, 0);
      return {start, std::max<int64_t>(std::min(all.start + all.count, size) - start, 0)};
    }
    const int64_t skipped = all.start < 0 ? ceil_div(-all.start, dilation) : 0;
    const int64_t start = all.start + skipped * dilation;
    const int64_t fitting = start < size ? ceil_div(size - start, dilation) : 0;
    return {start, std::max<int64_t>(0, std::min(all.count - skipped, fitting))};
  }

  // The taps that read the array; pass their positions through `source`.
  Window reads(int64_t output) const { return repeats_input(border) ? window(output) : inside(output); }

  // No window has more of those.
  int64_t most_reads() const { return repeats_input(border) ? kernel : std::min(kernel, size); }

  // The index that `position` reads, or kOutside.
  int64_t source(int64_t position) const { return source_index(position, size, border); }

  // This axis's factor of an average's divisor.
  int64_t divisor(int64_t output) const {
    return (border == Border::exclude ? inside(output) : window(output)).count;
  }

  // The outputs whose `kernel` taps all lie inside the input. Empty for uneven bins.
  Range interior() const;

  // The outputs whose divisor is `kernel`. Empty for uneven bins.
  Range fully_divided() const;

  // The outputs whose windows span any of those positions. Not for parts.
  Range covering(Range positions) const;

  Margins margins() const;

  // The axis that computes the outputs in `range` from the input in `sources`.
  WindowAxis part(Range range, std::vector<Range>& sources) const;

  // As AnyPlan describes them.
  std::vector<Range> sources(Range range) const;
  int64_t first_output_at(int64_t position) const;
  Positions positions() const;
};

// That of every axis, unless they are mixed. Then it is constant if any is, and else one that repeats.
Border border_of(const PerAxis<WindowAxis>& axes);

inline bool has_mixed_border(const PerAxis<WindowAxis>& axes) {
  return axes[0].border != axes[1].border || axes[1].border != axes[2].border;
}

// A plan that is made of windows.
struct WindowPlan : Plan {
  PerAxis<WindowAxis> axes;
  Element border_value;  // as stored: already quantized

  Border border() const { return border_of(axes); }

  PerAxis<Margins> margins() const { return {axes[0].margins(), axes[1].margins(), axes[2].margins()}; }
  int64_t table_bytes() const { return 0; }

 protected:
  // Turn this plan into a part of itself, which reads the ranges returned, or into its transposition.
  PerAxis<std::vector<Range>> cut_to(const Region& region);
  void transpose(const PerAxis<int>& order);
};

}  // namespace pyacl
