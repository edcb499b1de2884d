// For each kind of plan, the ways to run it. The plan and the device outlive the candidates.
#pragma once

#include "gpu/recipe.h"
#include "plan/adjoint.h"
#include "plan/elementwise.h"
#include "plan/pad.h"
#include "plan/pool.h"
#include "plan/preprocess.h"
#include "plan/scale.h"
#include "plan/unpool.h"

namespace pyacl::gpu {

// Images of one size that follow each other in a buffer.
struct ImageBatch {
  const PreprocessPlan& plan;
  const ImagePlan& image_plan;
  Tensor image;  // as it is stored. With chroma, its three dense planes follow one another
  Orientation orientation;
  std::optional<Chroma> chroma;
  int64_t count;
};

// A dense array of an unsigned dtype, with its axes in another order.
struct Permutation {
  static constexpr size_t kMostAxes = 7;  // three spatial ones, and the runs of others around them
  DType bits;
  std::vector<std::pair<int64_t, int64_t>> axes;  // of the result: each one's size, and its step in the input

  int64_t elements() const {
    int64_t count = 1;
    for (const auto& axis : axes) count *= axis.first;
    return count;
  }
};

std::vector<Candidate> candidates(const Permutation& permutation, const DeviceInfo& device, Tier tier);
std::vector<Candidate> candidates(const ElementwisePlan& plan, const DeviceInfo& device, Tier tier);
std::vector<Candidate> candidates(const PadPlan& plan, const DeviceInfo& device, Tier tier);
std::vector<Candidate> candidates(const PoolPlan& plan, const DeviceInfo& device, Tier tier);
std::vector<Candidate> candidates(const ImageBatch& batch, const DeviceInfo& device, Tier tier);
std::vector<Candidate> candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier);
std::vector<Candidate> candidates(const MaxBackwardPlan& plan, const DeviceInfo& device, Tier tier);
std::vector<Candidate> candidates(const UnpoolPlan& plan, const DeviceInfo& device, Tier tier);

// The one weight of an adjoint whose outputs have a tap each, if all have the same.
std::optional<double> only_weight(const ScalePlan& plan);

// What candidates() gives for a scale that changes its dtype or has nodata or alpha, and for one that is
// nearest or has only one weight.
std::vector<Candidate> staged_candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier);
std::vector<Candidate> nearest_candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier);

}  // namespace pyacl::gpu
