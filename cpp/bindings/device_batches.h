// Preprocess on a device: from Python's description of the images to pipelines, of which the last few are
// kept.
#pragma once

#include <list>

#include "bindings/image_cache.h"
#include "bindings/pictures.h"
#include "gpu/pipeline.h"
#include "gpu/recipes/preprocess.h"

namespace pyacl::bindings {

class DeviceBatches {
 public:
  // Images have `channels`, or more, or one for all.
  DeviceBatches(const PreprocessPlan& plan, int64_t channels, ImageCache& cache)
      : plan_(plan), channels_(channels), cache_(cache) {}

  // `sources` are those of python/pyacl/_ops/preprocess/sources.py. Each of their images has an orientation,
  // and a box unless `boxes` is None. One image may have any number.
  void run(gpu::Device& device, const py::list& sources, const std::vector<int>& orientations,
           py::handle boxes, py::handle batch, py::handle stream);

  int64_t bytes() const;
  std::vector<std::string> last_sources() const;

 private:
  // One image of the batch, as it is stored. Equal ones have equal bytes.
  struct Use {
    int64_t place, height, width, channels, channel_step;
    gpu::Plane planes[3];
    int64_t orientation, has_alpha, has_chroma, is_scaled_first, matrix, full_range, row_shift, column_shift,
        bits;
    int64_t has_box;
    Interval rows, columns;

    ImageBox box() const;
    std::optional<Chroma> chroma() const;
  };

  struct Kept {
    gpu::Device* device;
    std::vector<Use> uses;
    std::shared_ptr<const gpu::Pipeline> pipeline;
  };

  void add_uses(const py::tuple& source, int64_t base, std::vector<Use>& uses) const;
  std::shared_ptr<const gpu::Pipeline> find_or_make(gpu::Device& device, std::vector<Use> uses);
  std::shared_ptr<const gpu::Pipeline> make(gpu::Device& device, const std::vector<Use>& uses);

  const PreprocessPlan& plan_;
  const int64_t channels_;
  ImageCache& cache_;
  std::list<Kept> kept_;  // last used first. The GIL guards it
};

}  // namespace pyacl::bindings
