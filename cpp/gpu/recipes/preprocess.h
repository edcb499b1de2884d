// Preprocess on a device. Images of any sizes share a launch, which reads a record of each.
#pragma once

#include <memory>

#include "gpu/recipe.h"
#include "gpu/recipes/image_record.h"
#include "plan/preprocess.h"

namespace pyacl::gpu {

// An upright image in a buffer, and its canvas in another.
struct DeviceImage {
  const PreprocessPlan* plan;
  PerAxis<int64_t> size;
  int64_t channels = 1, channel_step = 0;
  Plane planes[3];

  std::optional<Chroma> chroma{};  // with its shifts as the upright image has them
  PerAxis<int64_t> chroma_lead{};  // the pixels that its first sample lacks, after a flip

  // One of the two.
  std::shared_ptr<const ImagePlan> planned{};
  std::optional<PerAxis<ImageAxisRule>> rules{};

  int64_t target = 0;  // where its canvas starts, in elements

  // Takes the planes from the stored image's order to the upright one's.
  void orient(Orientation orientation);
};

// The planes of frames with scaled chroma are scaled first, to scratch, where `frames` find them.
struct ImageBatch {
  std::vector<DeviceImage> images, planes, frames;
  int64_t scratch_bytes = 0;
};

Recipe preprocess_recipe(const ImageBatch& batch, const DeviceInfo& device);

}  // namespace pyacl::gpu
