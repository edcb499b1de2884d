// Preprocess on the CPU. An image is scaled as it is stored, a strip at a time, by the ordinary kernels:
//
//   image --read--> source rows --scale--> strip --orient--> upright strip --convert--> batch
//
// Most images need neither the reading nor the orienting.
#pragma once

#include "cpu/kernel.h"
#include "cpu/preprocess/images.h"

namespace pyacl::cpu {

class ImagePipeline;

// For one form of image. A unit is a strip of the scaled image, with its share of the margins.
class ImageKernel {
 public:
  ImageKernel(const PreprocessPlan& batch, const ImageForm& form, ImagePlan image);
  ~ImageKernel();

  void run(const Image& image, const View& canvas, Range strips) const;

  // The rows of the image's `pixels` that those strips read. They may pass its edges.
  Range rows_read(Range strips) const;

  int64_t table_bytes() const;

  int64_t units = 0;
  double unit_nanoseconds = 0;

 private:
  void fill_margins(const View& canvas, Range strips) const;

  PreprocessPlan batch_;
  PerAxis<Range> covered_;
  std::vector<std::unique_ptr<ImagePipeline>> pipelines_;
};

// From one of the result's channels to the next among the input's, if that is always 1, or always -1.
inline std::optional<int64_t> channel_step(const PreprocessPlan& batch) {
  const auto& channels = batch.channels;
  const int64_t step = channels.size() > 1 && channels[1].source < channels[0].source ? -1 : 1;
  for (size_t i = 1; i < channels.size(); ++i)
    if (channels[i].source != channels[i - 1].source + step) return std::nullopt;
  return step;
}

// The vector conversion keeps a table with an entry for each channel.
inline bool has_few_channels(const ConversionPlan& plan) { return plan.batch.channels.size() <= 4096; }

struct ImageRun {
  const ImageKernel* kernel;
  const Image* image;
  View canvas;
  Range strips;
};

// Spreads all those strips over the threads.
void run(const std::vector<ImageRun>& images);

}  // namespace pyacl::cpu
