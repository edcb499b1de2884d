// A recipe, built for a device and ready to run from any thread.
#pragma once

#include "opencl/device.h"
#include "opencl/recipe.h"

namespace pyacl::opencl {

// The arrays of one call: dense, and distinct.
struct Arrays {
  Memory input, output, indices = nullptr;
  int64_t first_input = 0, first_output = 0;  // for preprocess, which fills a batch in several calls
};

class Pipeline : public std::enable_shared_from_this<Pipeline> {
 public:
  Pipeline(Recipe recipe, Runtime& runtime);

  // False if the kernel turned out too large for the work-group that is compiled into it.
  bool fits_device() const;

  // Does not wait, unless it checks indices. Without a launcher, it runs on the device's OpenCL queue.
  void run(const Arrays& arrays, Launcher& launcher) const;
  void run(const Arrays& arrays) const;

  const std::string& name() const { return recipe_.name; }
  const std::vector<int32_t>& tables() const { return recipe_.tables; }
  const std::vector<std::shared_ptr<const Program>>& programs() const { return programs_; }

  // All that a run asks of its launcher, if each piece is rounded up to kScratchAlignment.
  static constexpr int64_t kScratchAlignment = 256;
  int64_t scratch_bytes() const;

  Attachment tables_in_opencl, tables_in_cuda;

 private:
  Recipe recipe_;
  Runtime& runtime_;
  std::vector<std::shared_ptr<const Program>> programs_;
};

}  // namespace pyacl::opencl
