#include "cpu/wrappers/blocks.h"

#include "cpu/arrays/copy.h"
#include "cpu/runtime/thread_pool.h"
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

// The parts whose kernels are kept. Others are configured whenever they run.
constexpr int64_t kMostKeptBytes = 8 << 20, kMostKeptParts = 1024;

PerAxis<int> spatial_order(const AxisOrder& spatial, const Arrangement& arrangement) {
  PerAxis<int> order{kDepth, kHeight, kWidth};
  const int unused = 3 - spatial.size();
  for (int i = 0; i < spatial.size(); ++i) {
    const int axis = arrangement.order[arrangement.folding.first_spatial + i];
    order[unused + i] = unused + int(std::find(spatial.begin(), spatial.end(), axis) - spatial.begin());
  }
  return order;
}

Array narrowed(Array array, const AxisList<Range>& block) {
  for (int axis = 0; axis < block.size(); ++axis) array.narrow(axis, block[axis]);
  return array;
}

}  // namespace

Blocks::Blocks(std::shared_ptr<const AnyPlan> plan, const AxisOrder& spatial, const Arrangement& arrangement,
               const Arrays& arrays)
    : plan_(std::move(plan)),
      arrangement_(arrangement),
      input_shape_(arrays.input.transposed(arrangement.order).shape),
      output_shape_(arrays.output.transposed(arrangement.order).shape),
      extents_(output_shape_) {
  if (const PerAxis<int> order = spatial_order(spatial, arrangement);
      !std::is_sorted(order.begin(), order.end())) {
    plan_ = std::make_shared<AnyPlan>(plan_->transposed(order));
    table_bytes_ += plan_->table_bytes();
  }
  std::fill_n(extents_.begin(), arrangement.stepped_axes, 1);
  const Shape whole = extents_;
  const int64_t own_bytes = table_bytes_;
  const bool is_cut = arrangement.is_gathered || plan_->staged_bytes() > 0;
  // Blocks grow until the tables of all their parts can be kept.
  for (int64_t budget = tuning::kBlockBytes; budget <= tuning::kMostBlockBytes; budget *= 4) {
    extents_ = whole;
    table_bytes_ = own_bytes;
    if (is_cut) {
      shrink_blocks(budget, 0.6, 1024);
      shrink_blocks(tuning::kMostBlockBytes, 0.8, 0);
      copied_bytes_ = block_bytes(extents_);
    }
    if (configure_parts() || !is_cut) break;
  }
  const Kernel& first = *kept_.at(key_of(block_at(0))).kernel;
  block_nanoseconds_ = double(first.units) * first.unit_nanoseconds + 0.05 * double(copied_bytes_);
}

bool Blocks::configure_parts() {
  kept_.clear();
  count_ = 1;
  for (int axis = 0; axis < extents_.size(); ++axis) count_ *= ceil_div(output_shape_[axis], extents_[axis]);
  for (int64_t index = 0; index < std::min(count_, kMostKeptParts); ++index) {
    if (index > 0 && table_bytes_ > kMostKeptBytes) return false;
    const Block block = block_at(index);
    Configured& part = kept_[key_of(block)];
    if (part.kernel) continue;
    part = configure_block(block);
    table_bytes_ += part.kernel->table_bytes() + (part.plan == plan_ ? 0 : part.plan->table_bytes());
  }
  return true;
}

bool Blocks::is_spatial(int axis) const {
  return axis >= arrangement_.folding.first_spatial && axis < arrangement_.folding.first_inner();
}

std::vector<Range> Blocks::sources(int axis, Range outputs) const {
  if (!is_spatial(axis)) return {outputs};
  const Folding folding = arrangement_.folding;
  // Only a part leaves out the input that it does not read.
  const bool is_part =
      !std::equal(extents_.begin() + folding.first_spatial, extents_.begin() + folding.first_inner(),
                  output_shape_.begin() + folding.first_spatial);
  return is_part ? plan_->sources(plan_axis(axis), outputs) : std::vector<Range>{{0, input_shape_[axis]}};
}

// For a block in the middle, which reads the most.
int64_t Blocks::block_bytes(const Shape& extents) const {
  const Plan& plan = plan_->outline();
  int64_t read = std::max(size_of(plan.input.dtype), plan_->staged_bytes());
  for (int axis = 0; axis < extents.size(); ++axis) {
    int64_t size = is_spatial(axis) ? input_shape_[axis] : extents[axis];
    if (is_spatial(axis) && extents[axis] < output_shape_[axis]) {
      const int64_t begin = (output_shape_[axis] - extents[axis]) / 2;
      size = 0;
      for (const Range range : plan_->sources(plan_axis(axis), {begin, begin + extents[axis]}))
        size += range.size();
    }
    read *= size;
  }
  const int written = std::max(size_of(plan.output.dtype), plan_->staged_bytes()) +
                      (plan.index_use == IndexUse::none ? 0 : sizeof(int64_t));
  return read + product(extents, 0, extents.size()) * written;
}

// Halves the outermost axes first. A spatial one is halved while that keeps at most `most_kept` of the bytes:
// where windows overlap more, a cut would mostly repeat work.
void Blocks::shrink_blocks(int64_t budget, double most_kept, int64_t least_pixel_bytes) {
  const int first_inner = arrangement_.folding.first_inner(),
            item_size = size_of(plan_->outline().input.dtype);
  int64_t bytes = block_bytes(extents_);
  for (int axis = 0; axis < extents_.size() - plan_->joins_channels(); ++axis) {
    while (bytes > budget && extents_[axis] > 1 && (!is_spatial(axis) || plan_->has_local_taps())) {
      Shape halved = extents_;
      halved[axis] = ceil_div(halved[axis], 2);
      const int64_t left = block_bytes(halved);
      // An odd extent keeps more than half by itself.
      const double rounding = 2 * double(halved[axis]) / double(extents_[axis]);
      if (double(left) > most_kept * rounding * double(bytes)) break;
      if (axis >= first_inner && product(halved, first_inner, halved.size()) * item_size < least_pixel_bytes)
        break;
      extents_ = halved;
      bytes = left;
    }
  }
}

Blocks::Block Blocks::block_at(int64_t index) const {
  Block block;
  for (const int64_t size : output_shape_) block.push_back({0, size});
  for (int axis = block.size() - 1; axis >= 0; --axis) {
    if (extents_[axis] == output_shape_[axis]) continue;
    const int64_t chunks = ceil_div(output_shape_[axis], extents_[axis]),
                  begin = index % chunks * extents_[axis];
    block[axis] = {begin, std::min(begin + extents_[axis], output_shape_[axis])};
    index /= chunks;
  }
  return block;
}

// Where a block starts on the plan's three axes, and its outer and inner counts.
Blocks::PartKey Blocks::key_of(const Block& block) const {
  PartKey key{0, 0, 0, 1, 1};
  for (int axis = 0; axis < block.size(); ++axis) {
    if (is_spatial(axis)) {
      key[plan_axis(axis)] = block[axis].begin;
    } else {
      key[axis < arrangement_.folding.first_spatial ? 3 : 4] *= block[axis].size();
    }
  }
  return key;
}

Blocks::Configured Blocks::configure_block(const Block& block) const {
  const PartKey key = key_of(block);
  Region region{key[3], {Range{0, 1}, {0, 1}, {0, 1}}, key[4]};
  bool is_part = false;
  for (int axis = 0; axis < block.size(); ++axis) {
    if (!is_spatial(axis)) continue;
    region.ranges[plan_axis(axis)] = block[axis];
    is_part |= block[axis].size() < output_shape_[axis];
  }
  const std::shared_ptr<const AnyPlan> plan =
      is_part ? std::make_shared<AnyPlan>(plan_->part(region)) : carrying(plan_, region.outer, region.inner);
  return {plan, configure(*plan)};
}

void Blocks::run(const Arrays& given) const {
  const Arrays arrays = given.transposed(arrangement_.order);
  const IndexUse index_use = plan_->outline().index_use;
  const bool reads_indices = index_use == IndexUse::read;
  // Without spatial axes each element is read before it is written, and by nothing else.
  const bool is_in_place = arrangement_.folding.rank == 0 && arrays.output.is_same_view(arrays.input);
  // Indices are checked block by block.
  const bool holds_output = (!is_in_place && arrays.output.may_overlap(arrays.input)) ||
                            (reads_indices && (count_ > 1 || arrays.output.may_overlap(arrays.indices)));
  const bool holds_indices = index_use == IndexUse::written && arrays.indices.may_overlap(arrays.input);
  if (!holds_output && !holds_indices) return run_grid(arrays);

  Copies copies;
  Arrays held = arrays;
  if (holds_output) held.output = copies.output.dense(arrays.output.shape, arrays.output.item_size);
  if (holds_indices) held.indices = copies.indices.dense(arrays.indices.shape, arrays.indices.item_size);
  run_grid(held);
  if (holds_output) copy(arrays.output, held.output);
  if (holds_indices) copy(arrays.indices, held.indices);
}

std::optional<Buffers> Blocks::fold_whole(const Arrays& arrays) const {
  if (count_ > 1 || arrangement_.is_gathered) return std::nullopt;
  const Folding folding = arrangement_.folding;
  const View indices = arrays.indices.data ? *fold(arrays.indices, folding) : View{};
  return Buffers{*fold(arrays.input, folding), *fold(arrays.output, folding), indices};
}

std::optional<Buffers> Blocks::whole_buffers(const Arrays& arrays) const {
  return fold_whole(arrays.transposed(arrangement_.order));
}

void Blocks::run_whole(const Buffers& buffers) const { cpu::run(*kept_.begin()->second.kernel, buffers); }

void Blocks::run_grid(const Arrays& arrays) const {
  if (const std::optional<Buffers> buffers = fold_whole(arrays)) return run_whole(*buffers);
  // Threads take whole blocks if there are many small ones, and otherwise share each. The bits are the same.
  if (count_ > 1 && count_ >= 2 * num_threads() && copied_bytes_ <= tuning::kMostBlockBytes) {
    return parallel_for(count_, block_nanoseconds_, [&](Range range) {
      Copies copies;
      for (int64_t index = range.begin; index < range.end; ++index)
        run_block(block_at(index), arrays, copies);
    });
  }
  Copies copies;
  for (int64_t index = 0; index < count_; ++index) {
    run_block(block_at(index), arrays, copies);
  }
}

void Blocks::run_block(const Block& block, const Arrays& arrays, Copies& copies) const {
  const auto kept = kept_.find(key_of(block));
  const Configured made = kept == kept_.end() ? configure_block(block) : Configured{};
  const IndexUse index_use = plan_->outline().index_use;

  struct Result {
    Array wanted, written;
  };
  const auto result_in = [&](const Array& array, StandIn& stand_in) {
    const Array wanted = narrowed(array, block);
    return Result{
        wanted, fold(wanted, arrangement_.folding) ? wanted : stand_in.dense(wanted.shape, wanted.item_size)};
  };
  const Result output = result_in(arrays.output, copies.output);
  const Result indices =
      index_use == IndexUse::written ? result_in(arrays.indices, copies.indices) : Result{};

  Buffers buffers{gather(arrays.input, block, copies.input), *fold(output.written, arrangement_.folding), {}};
  switch (index_use) {
    case IndexUse::none: break;
    case IndexUse::written: buffers.indices = *fold(indices.written, arrangement_.folding); break;
    case IndexUse::read: buffers.indices = gather(arrays.indices, block, copies.indices);
  }
  cpu::run(made.kernel ? *made.kernel : *kept->second.kernel, buffers);
  for (const Result* result : {&output, &indices})
    if (result->written.data != result->wanted.data) copy(result->wanted, result->written);
}

// The input that `block` reads: where it lies, or else its chunks joined in a dense copy.
View Blocks::gather(const Array& input, const Block& block, StandIn& stand_in) const {
  const Folding folding = arrangement_.folding;
  Array whole = input;
  Shape joined;
  std::vector<std::vector<Range>> ranges;
  int64_t chunks = 1;
  for (int axis = 0; axis < block.size(); ++axis) {
    std::vector<Range>& sources = ranges.emplace_back(this->sources(axis, block[axis]));
    joined.push_back(sources.front().size() + (sources.size() > 1 ? sources.back().size() : 0));
    // A broadcast row is copied once.
    if (is_spatial(axis) && axis < folding.first_in_row() && input.strides[axis] == 0) sources = {{0, 1}};
    whole.narrow(axis, sources.front());
    chunks *= int64_t(sources.size());
  }
  const auto broadcast = [&](Array array) {
    for (int axis = 0; axis < joined.size(); ++axis)
      if (array.shape[axis] != joined[axis]) array.shape[axis] = joined[axis], array.strides[axis] = 0;
    return fold(array, folding);
  };
  const bool may_stay = chunks == 1 && !arrangement_.packs_input;
  if (const std::optional<View> view = may_stay ? broadcast(whole) : std::nullopt) return *view;

  for (int axis = 0; axis < joined.size(); ++axis)
    if (ranges[axis].size() > 1) whole.shape[axis] = joined[axis];
  const Array dense = stand_in.dense(whole.shape, input.item_size);
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    Array source = input, target = dense;
    int64_t rest = chunk;
    for (int axis = 0; axis < joined.size(); rest /= int64_t(ranges[axis++].size())) {
      const bool is_second = rest % int64_t(ranges[axis].size()) == 1;
      const int64_t begin = is_second ? ranges[axis].front().size() : 0;
      source.narrow(axis, ranges[axis][is_second]);
      target.narrow(axis, {begin, begin + source.shape[axis]});
    }
    copy(target, source);
  }
  return *broadcast(dense);
}

}  // namespace pyacl::cpu
