// A stack of images is interleaved into one image whose channels they are, so that every pass has whole
// vectors and needs no shuffles. That image is scaled in scratch, and the result is dealt out again:
//
//   a0 a1 a2 ..., b0 b1 b2 ..., c0 c1 c2 ...  <->  a0 b0 c0 ..., a1 b1 c1 ..., a2 b2 c2 ...
#include "cpu/scale/fixed/interleaving.h"

#include "cpu/scale/fixed/chained.h"
#include "cpu/scale/fixed/products.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

// The higher a stack, the more images share each load of a weight. But it should stay in the cache.
constexpr int64_t kStackBytes = 128 << 10, kMostImages = 256;

// Interleaving this many bytes takes as long as what a row costs, beyond its sums, in an image of its own.
constexpr double kBytesPerRow = 2 * kVectorBytes + 64;

// Transposes 16x16 bytes in each group. Vector i is `source(i)`, and goes to `target(i, vector)`.
template <class Source, class Target>
PYACL_INLINE void transpose_groups(const Source& source, const Target& target) {
  Bytes top[8], bottom[8];
  PYACL_UNROLL
  for (int i = 0; i < 8; ++i) top[i] = source(i);
  riffle<3>(top);
  PYACL_UNROLL
  for (int i = 0; i < 8; ++i) bottom[i] = source(8 + i);
  riffle<3>(bottom);
  PYACL_UNROLL
  for (int i = 0; i < 8; ++i) {  // each group holds halves of two columns
    target(2 * i, Bytes(zip_groups<0>(as<int64_t>(top[i]), as<int64_t>(bottom[i]))));
    target(2 * i + 1, Bytes(zip_groups<1>(as<int64_t>(top[i]), as<int64_t>(bottom[i]))));
  }
}

// Where the images of one vector start, from the first of them.
using Starts = intptr_t[kVectorBytes];

// Moves `length` bytes of each image, at least a group, to or from vectors that lie `pitch` apart.
template <bool IsInput>
PYACL_NOINLINE void move_run(uint8_t* run, const Starts& starts, int64_t length, uint8_t* vectors,
                             int64_t pitch) {
  for (int64_t next = 0; next < length; next += kGroupBytes) {
    const int64_t at = std::min(next, length - kGroupBytes);
    uint8_t *const bytes = run + at, *vector = vectors + at * pitch;
    const auto groups = [&](int i) PYACL_INLINED {
      return [&, i](int group) PYACL_INLINED { return bytes + starts[kGroupBytes * group + i]; };
    };
    const auto next_vector = [&]() PYACL_INLINED { return std::exchange(vector, vector + pitch); };
    if constexpr (IsInput) {
      transpose_groups([&](int i) PYACL_INLINED { return load_groups(groups(i)); },
                       [&](int, Bytes v) PYACL_INLINED { store(next_vector(), v); });
    } else {
      transpose_groups([&](int) PYACL_INLINED { return load(next_vector()); },
                       [&](int i, Bytes v) PYACL_INLINED { store_groups(groups(i), v); });
    }
  }
}

// The same for less than a group. It touches a whole group's worth of vectors.
template <bool IsInput>
void move_short_run(uint8_t* run, const Starts& starts, int64_t length, uint8_t* vectors, int64_t pitch) {
  alignas(kVectorBytes) uint8_t padded[kVectorBytes][kGroupBytes];
  Starts padded_starts;
  for (int i = 0; i < kVectorBytes; ++i) {
    padded_starts[i] = i * kGroupBytes;
    if (IsInput) copy_few<kGroupBytes / 2>(padded[i], run + starts[i], length);
  }
  move_run<IsInput>(reinterpret_cast<uint8_t*>(padded), padded_starts, kGroupBytes, vectors, pitch);
  for (int i = 0; !IsInput && i < kVectorBytes; ++i)
    copy_few<kGroupBytes / 2>(run + starts[i], padded[i], length);
}

int64_t image_bytes(const Tensor& tensor) {
  return tensor.size[kDepth] * tensor.size[kHeight] * tensor.row_length();
}

// Between `images` of an array and a stack with room for `pitch` of them. The last image fills up its vector.
template <bool IsInput>
void move_images(const View& view, const Tensor& tensor, Range images, uint8_t* stack, int64_t pitch) {
  const int64_t height = tensor.size[kHeight], rows = tensor.size[kDepth] * height,
                row_length = tensor.row_length();
  const bool rows_join = height == 1 || view.row_stride == row_length;
  const bool slices_join = rows_join && view.depth_stride == height * row_length;
  const int64_t run_rows = slices_join ? rows : rows_join ? height : 1, length = run_rows * row_length;
  const auto move = length < kGroupBytes ? move_short_run<IsInput> : move_run<IsInput>;
  for (int64_t first = images.begin; first < images.end; first += kVectorBytes, stack += kVectorBytes) {
    Starts starts;
    for (int64_t i = 0; i < kVectorBytes; ++i)
      starts[i] = std::min(i, images.end - 1 - first) * view.outer_stride;
    for (int64_t row = 0; row < rows; row += run_rows)
      move(view.row<uint8_t>(first, row / height, row % height), starts, length,
           stack + row * row_length * pitch, pitch);
  }
}

// Whole vectors, and if possible enough stacks to share among threads.
int64_t images_per_stack(const ScalePlan& plan) {
  const int64_t fitting = kStackBytes / (image_bytes(plan.input) + image_bytes(plan.output));
  const int64_t most =
      std::clamp<int64_t>(std::min(fitting, plan.input.outer / 8), kVectorBytes, kMostImages);
  return most / kVectorBytes * kVectorBytes;
}

ScalePlan stacked(ScalePlan plan) {
  plan.carry(1, plan.input.inner * images_per_stack(plan));
  return plan;
}

// Of one image. A steep shrink skips most rows of the input.
int64_t rows_touched(const ScalePlan& plan) {
  const auto read = [](const AxisTaps& taps) { return std::min(taps.size, taps.outputs * taps.width); };
  return read(plan.axes[kDepth]) * read(plan.axes[kHeight]) + plan.output.rows() / plan.output.outer;
}

// With room for a short run at the end.
int64_t stack_bytes(const Tensor& tensor, int64_t images) {
  return round_up((image_bytes(tensor) + kGroupBytes) * images, 64);
}

// A unit is a stack.
class InterleavedScale : public Kernel {
 public:
  explicit InterleavedScale(const ScalePlan& plan)
      : plan_(plan), images_(images_per_stack(plan)), stacked_(stacked(plan)), kernel_(stacked_) {
    units = ceil_div(plan.input.outer, images_);
    rows_per_unit = plan.output.size[kHeight];
    unit_nanoseconds = double(kernel_.units) * kernel_.unit_nanoseconds +
                       0.03 * double(stacked_.input.bytes() + stacked_.output.bytes());
  }

  void run(const Buffers& buffers, Range stacks) const override {
    const int64_t input_bytes = stack_bytes(plan_.input, images_),
                  output_bytes = stack_bytes(plan_.output, images_);
    std::byte* const input = scratch(input_bytes + output_bytes + kernel_.scratch_bytes());
    std::byte* const output = input + input_bytes;
    const Buffers held{View::dense(input, stacked_.input), View::dense(output, stacked_.output), {}};
    for (int64_t stack = stacks.begin; stack < stacks.end; ++stack) {
      const Range images{stack * images_, std::min((stack + 1) * images_, plan_.input.outer)};
      move_images<true>(buffers.input, plan_.input, images, reinterpret_cast<uint8_t*>(input), images_);
      kernel_.run_in(output + output_bytes, held, {0, kernel_.units});
      move_images<false>(buffers.output, plan_.output, images, reinterpret_cast<uint8_t*>(output), images_);
    }
  }

  int64_t table_bytes() const override { return stacked_.table_bytes() + kernel_.table_bytes(); }

 private:
  const ScalePlan& plan_;
  int64_t images_;
  ScalePlan stacked_;
  ChainedScale kernel_;
};

}  // namespace

bool interleaving_pays(const ScalePlan& plan) {
  if (plan.arithmetic != Arithmetic::fixed || plan.input.inner >= kVectorBytes || plan.input.outer == 1)
    return false;
  const int64_t images = images_per_stack(plan);
  if (std::max(image_bytes(plan.input), image_bytes(plan.output)) > kScratchBudget) return false;
  // Interleaving moves every byte once more, and a stack that is part empty costs as much as a full one.
  const double waste = double(round_up(plan.input.outer, images)) / double(plan.input.outer);
  const double moved = double(image_bytes(plan.input) + image_bytes(plan.output)) * waste * waste;
  if (moved > kBytesPerRow * double(rows_touched(plan))) return false;
  const int64_t bytes = stack_bytes(plan.input, images) + stack_bytes(plan.output, images);
  const std::optional<Chain> chain = Chain::for_plan(stacked(plan), false);
  return chain && bytes + chain->scratch_bytes <= kScratchBudget;
}

std::unique_ptr<Kernel> configure_interleaving(const ScalePlan& plan) {
  return std::make_unique<InterleavedScale>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
