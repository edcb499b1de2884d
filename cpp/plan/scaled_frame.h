// A frame whose planes are scaled before they are converted. That is several images of preprocess:
//
//   luma, chroma --scale--> upright planes of the size that the canvas shows --convert--> canvas
#pragma once

#include "plan/preprocess.h"

namespace pyacl {

struct FrameStep {
  enum Kind { luma, blue, red, both_chroma, convert } kind;
  Chroma chroma;  // as the frame is stored
  Orientation orientation;
  PerAxis<int64_t> size;  // of the upright frame

  auto fields() const {
    return std::tuple(kind, chroma.fields(), orientation.flips, orientation.transposes, size);
  }

  // What stands in for `batch` in a step that scales. Its canvas is the scaled planes, interleaved.
  PreprocessPlan planes_plan(const PreprocessPlan& batch, const ImageBox& box) const;

  // Whether this step would only copy its plane.
  bool keeps_plane(const PreprocessPlan& batch, const ImageBox& box) const;

  // `image` is what this step reads, upright.
  ImagePlan plan(const PreprocessPlan& batch, const Tensor& image, const ImageBox& box) const;
};

}  // namespace pyacl
