#include "plan/scaled_frame.h"

#include "plan/scale/rules.h"

namespace pyacl {

PreprocessPlan FrameStep::planes_plan(const PreprocessPlan& batch, const ImageBox& box) const {
  const PerAxis<AxisPlacement> placed = place(batch.framing, size, box);
  const PerAxis<int64_t> kept{1, placed[kHeight].kept.size(), placed[kWidth].kept.size()};
  const int64_t first = kind == both_chroma ? blue : kind, count = kind == both_chroma ? 2 : 1;
  PreprocessPlan planes{batch.framing,
                        batch.method,
                        batch.antialias,
                        chroma.dtype(),
                        {chroma.dtype(), 1, kept, count},
                        1,
                        Quant{},
                        false,
                        {},
                        {}};
  const auto border = [&](int64_t channel) {
    return double(batch.border_of(std::min(channel, int64_t(batch.border_value.size()) - 1)).as<uint8_t>());
  };
  const std::array<Element, 3> samples = yuv_of(chroma, {border(0), border(1), border(2)});
  for (int64_t i = 0; i < count; ++i) {
    planes.channels.push_back({i, 0, 1, samples[first + i]});
    planes.border_value.push_back(samples[first + i]);
  }
  return planes;
}

bool FrameStep::keeps_plane(const PreprocessPlan& batch, const ImageBox& box) const {
  const PerAxis<AxisPlacement> placed = place(batch.framing, size, box);
  const auto keeps = [&](int axis, int shift) {
    const AxisPlacement& at = placed[axis];
    return !orientation.flips[axis] && at.shown.start == 0 && at.shown.stop == double(size[axis]) &&
           at.kept.size() == at.scaled && at.scaled << (kind == luma ? 0 : shift) == size[axis];
  };
  return !orientation.transposes && keeps(kHeight, chroma.row_shift) && keeps(kWidth, chroma.column_shift);
}

ImagePlan FrameStep::plan(const PreprocessPlan& batch, const Tensor& image, const ImageBox& box) const {
  PerAxis<AxisPlacement> placed = place(batch.framing, size, box);
  if (kind == convert) {
    for (const int axis : {kHeight, kWidth}) {
      const int64_t kept = placed[axis].kept.size();
      placed[axis] = {{0, double(kept)}, kept, {0, kept}, placed[axis].canvas};
    }
    PreprocessPlan copying = batch;
    copying.method = Method::nearest;
    copying.antialias.reset();
    copying.framing.like.reset();
    return plan_image(copying, image, placed, false, false);
  }

  PreprocessPlan planes = planes_plan(batch, box);
  const PerAxis<int> shifts = orientation.reorder<int>({0, chroma.row_shift, chroma.column_shift});
  bool has_box = box.has_value(), is_whole = true;
  for (const int axis : {kHeight, kWidth}) {
    Interval& shown = placed[axis].shown;
    placed[axis].canvas = {0, placed[axis].kept.size()};
    if (kind == luma || shifts[axis] == 0) continue;
    // The last sample of an odd size lacks a pixel, and a flip brings it to the front.
    const double lead = orientation.reorder(orientation.flips)[axis] ? double(size[axis] % 2) : 0;
    shown = {(shown.start + lead) / 2, (shown.stop + lead) / 2};
    has_box |= size[axis] % 2 == 1;
    is_whole &= shown.start == std::floor(shown.start) && shown.stop == std::floor(shown.stop);
  }
  // A library without boxes cannot show half a sample.
  if (!is_whole && !rules_of(planes.framing.like).has_box) {
    planes.framing.like.reset();
    if (!planes.antialias.value_or(false)) planes.antialias.reset();
  }
  return plan_image(planes, image, placed, has_box, false);
}

}  // namespace pyacl
