// A recipe, built for a device and ready to run from any thread.
#pragma once

#include <optional>

#include "gpu/device.h"
#include "gpu/launcher.h"
#include "gpu/recipe.h"

namespace pyacl::gpu {

// The arrays of one call, which are distinct.
struct Arrays {
  Memory input, output, indices = nullptr;
};

class Pipeline : public std::enable_shared_from_this<Pipeline> {
 public:
  Pipeline(Recipe recipe, Device& device);

  // False if the kernel turned out too large for the work-group that is compiled into it.
  bool fits_device() const;

  // Does not wait, unless it checks indices.
  void run(const Arrays& arrays, Launcher& launcher) const;

  const Recipe& recipe() const { return recipe_; }
  const std::string& name() const { return recipe_.name; }
  const std::vector<int32_t>& tables() const { return recipe_.tables; }

  // All that a run asks of its launcher, if each piece is rounded up to kScratchAlignment.
  static constexpr int64_t kScratchAlignment = 256;
  int64_t scratch_bytes() const;

  Attachment tables_on_device;

 private:
  Recipe recipe_;
  const DeviceInfo& device_;
  std::vector<std::shared_ptr<const Program>> programs_;
};

// A kernel's limit on work-groups shows only once it is built. Then `make` is asked again, for half as many.
// Null if it gives nothing.
std::shared_ptr<const Pipeline> fitting_pipeline(
    Device& device, const std::function<std::optional<Recipe>(const DeviceInfo&)>& make);

}  // namespace pyacl::gpu
