// What cl/image.cl and cl/image_plan.cl read of each image of preprocess. Pairs are the height's and the
// width's.
#pragma once

#include "plan/scale/exact.h"

namespace pyacl::gpu {

// In elements from the start of a buffer, and upright.
struct Plane {
  int64_t origin = 0, row = 0, pixel = 0;
};

struct ImagePass {
  int32_t size, width, first, centres, weights, bias, product_shift, shift, middle, clips, has_bias;
  int32_t lead;  // see first_held in cl/scale_step.cl
};

struct TileShape {
  int32_t sides[2], span;
};

struct ImageRecord {
  Plane planes[3], target;  // the pixels, or the luma and the chroma; and the canvas
  int64_t channel_step, target_channel_step;
  int32_t size[2], crop[2];               // the taps count from `crop`, which may lie outside
  int32_t canvas[2], place[2], shown[2];  // so many scaled pixels lie at that place
  int32_t chroma_shift[2], chroma_lead[2];
  int32_t least_luma, bias, luma, red_of_v, green_of_u, green_of_v, blue_of_u, spare_bits;
  int32_t channels;  // where their table is
  int32_t is_down_first;
  ImagePass passes[2];
  TileShape tiles[2];  // by `is_down_first`
};

struct AxisRequest {
  ExactRule rule;
  double step;
  int32_t size, scaled, first_kept, shift;  // `shift` is added to each first tap
};

}  // namespace pyacl::gpu
