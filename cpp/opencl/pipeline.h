// A recipe, built for a device and ready to run from any thread.
#pragma once

#include "opencl/device.h"
#include "opencl/recipe.h"

namespace pyacl::opencl {

// The arrays of one call: dense, and distinct.
struct Arrays {
  cl::Memory input, output, indices = nullptr;
  int64_t first_input = 0, first_output = 0;  // for preprocess, which fills a batch in several calls
};

class Pipeline {
 public:
  Pipeline(Recipe recipe, Runtime& runtime);

  // False if the kernel turned out too large for the work-group that is compiled into it.
  bool fits_device() const;

  // Does not wait, unless it checks indices.
  void run(const Arrays& arrays) const;

  const std::string& name() const { return recipe_.name; }

 private:
  void check_indices(const Launch& launch, cl::Memory verdict, cl::Memory indices) const;

  Recipe recipe_;
  Runtime& runtime_;
  std::vector<std::shared_ptr<const Program>> programs_;
  Owned<cl::Memory> tables_;
};

}  // namespace pyacl::opencl
