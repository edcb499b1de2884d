// Some columns of a stored image, on their way to preprocess's canvas. An image has several if that keeps
// its scratch in the cache.
#pragma once

#include "cpu/kernel.h"
#include "cpu/preprocess/images.h"

namespace pyacl::cpu {

class ImagePipeline {
 public:
  // `batch` names the held channels, and `image` is for the upright image.
  static std::vector<std::unique_ptr<ImagePipeline>> cut(const PreprocessPlan& batch, const ImageForm& form,
                                                         ImagePlan image);

  int64_t strips() const { return ceil_div(scaled_.size[kHeight], strip_rows_); }
  void run(const Image& image, const View& canvas, int64_t strip) const;
  Range rows_read(Range strips) const;

  double nanoseconds() const;
  int64_t table_bytes() const;

  // `image` has its scale and source as the image is stored. It makes `columns` of `width` in all.
  ImagePipeline(const ImageForm& form, ImagePlan image, Range columns, int64_t width);

 private:
  static void add(const PreprocessPlan& batch, std::unique_ptr<ImagePipeline> pipeline,
                  std::vector<std::unique_ptr<ImagePipeline>>& pipelines);
  int64_t cuts_needed() const;
  void finish(const PreprocessPlan& batch);

  int64_t source_pitch() const;
  Range sources_of(Range rows) const { return image_.scale.axes[kHeight].sources(rows).front(); }
  Range rows_of(Range strips) const;
  void read(const Image& image, Range sources, const View& all) const;
  View place_of(Range rows, const View& canvas) const;
  View make_upright(const View& held, int64_t rows, std::byte* memory) const;

  struct Conversion {
    ConversionPlan plan;
    KernelPtr kernel;
  };

  ImageForm form_;
  ImagePlan image_;
  Range columns_;
  int64_t width_;
  Tensor scaled_;  // its planes are `outer`
  bool is_read_;
  // Steps that would only copy are left out: the source is read into the strip, or the strip is the canvas.
  bool skips_scale_ = false, skips_conversion_ = false;
  std::vector<int32_t> rows_;  // if it is read, those of the source that have taps
  KernelPtr scale_;
  int64_t unit_rows_, step_rows_ = 0, strip_rows_ = 0;  // a step is read and scaled at once
  int64_t most_sources_ = 0;                            // of a step
  std::vector<int64_t> planes_;                         // those that the result takes
  std::vector<std::byte> border_row_;                   // its planes follow one another
  Conversion conversions_[2];  // the second for a last strip that is transposed into fewer columns
};

}  // namespace pyacl::cpu
