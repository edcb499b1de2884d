// The one way in which a plan runs on host arrays: as a grid of blocks, each a part of the plan.
// Most calls are one block. A block that kernels cannot address passes through dense copies.
#pragma once

#include <map>

#include "cpu/kernel.h"
#include "cpu/wrappers/arrangement.h"

namespace pyacl::cpu {

class Blocks {
 public:
  // For all arrays that have the shapes and the arrangement of these. None is empty.
  Blocks(std::shared_ptr<const AnyPlan> plan, const AxisOrder& spatial, const Arrangement& arrangement,
         const Arrays& arrays);

  // An output may overlap the input. It is not written if the data is refused.
  void run(const Arrays& arrays) const;

  // The arrays as the kernel takes them, if they are one block and none is gathered.
  std::optional<Buffers> whole_buffers(const Arrays& arrays) const;
  void run_whole(const Buffers& buffers) const;

  const Arrangement& arrangement() const { return arrangement_; }
  const std::string& kernel_name() const { return kept_.begin()->second.kernel->name; }
  double nanoseconds() const { return double(count_) * block_nanoseconds_; }
  int64_t table_bytes() const { return table_bytes_; }

 private:
  using Block = AxisList<Range>;  // of the output
  using PartKey = std::array<int64_t, 5>;

  struct Configured {
    std::shared_ptr<const AnyPlan> plan;
    std::unique_ptr<const Kernel> kernel;
  };

  struct Copies {
    StandIn input, output, indices;
  };

  std::optional<Buffers> fold_whole(const Arrays& transposed) const;
  bool is_spatial(int axis) const;
  int plan_axis(int axis) const { return axis - arrangement_.folding.first_inner() + 3; }
  std::vector<Range> sources(int axis, Range outputs) const;
  int64_t block_bytes(const Shape& extents) const;
  void shrink_blocks(int64_t budget, double most_kept, int64_t least_pixel_bytes);
  bool configure_parts();  // false if their tables are too large to keep

  Block block_at(int64_t index) const;
  PartKey key_of(const Block& block) const;
  Configured configure_block(const Block& block) const;

  void run_grid(const Arrays& arrays) const;
  void run_block(const Block& block, const Arrays& arrays, Copies& copies) const;
  View gather(const Array& input, const Block& block, StandIn& stand_in) const;

  std::shared_ptr<const AnyPlan> plan_;  // transposed as the arrays are
  Arrangement arrangement_;
  Shape input_shape_, output_shape_, extents_;
  int64_t count_ = 1, table_bytes_ = 0, copied_bytes_ = 0;
  double block_nanoseconds_;
  std::map<PartKey, Configured> kept_;
};

}  // namespace pyacl::cpu
