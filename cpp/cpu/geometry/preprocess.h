// Preprocess on the CPU: strips are scaled into scratch by the ordinary kernels, then converted into the
// batch.
#pragma once

#include "cpu/kernel.h"
#include "plan/preprocess.h"

namespace pyacl::cpu {

// For one size of image. A unit is a strip of the scaled image, with its share of the margins.
class ImageKernel : public Kernel {
 public:
  // `planes` is the image's `outer`.
  ImageKernel(const PreprocessPlan& batch, ImagePlan image, int64_t planes);

  // The buffers are the whole image and the whole canvas.
  void run(const Buffers& buffers, Range strips) const override;
  int64_t table_bytes() const override;

 private:
  // Some columns of the scaled image. Only a very wide one has several, to bound the scratch.
  struct Panel {
    ImagePlan image;
    ConversionPlan conversion;
    std::unique_ptr<Kernel> scale_kernel, conversion_kernel;
    int64_t strip_rows;
  };

  void add_panels(const PreprocessPlan& batch, ImagePlan image, int64_t planes);
  static void run_strip(const Panel& panel, const Buffers& buffers, int64_t strip);
  void fill_margins(const View& canvas, Range strips) const;

  std::vector<std::unique_ptr<Panel>> panels_;
  PerAxis<Range> covered_;
};

// The conversion where float32 cannot hold a dtype: casts around that of narrower ones, or around a copy.
std::unique_ptr<Kernel> wide_conversion(const ConversionPlan& plan);

struct ImageRun {
  const ImageKernel* kernel;
  Buffers buffers;
};

// Spreads the strips of all the images over the threads.
void run(const std::vector<ImageRun>& images);

}  // namespace pyacl::cpu
