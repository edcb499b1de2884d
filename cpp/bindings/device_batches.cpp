#include "bindings/device_batches.h"

#include <deque>

#include "bindings/device_call.h"

namespace pyacl::bindings {
namespace {

constexpr size_t kMostKeptBatches = 8;

// The fields of a Source.
enum { kMemory, kShape, kPlanes, kSourceHasAlpha, kSourceChroma };

// The images of a batch, and what must be planned for them on the host.
class BatchDraft {
 public:
  BatchDraft(const PreprocessPlan& plan, size_t images) : plan_(plan) { batch_.images.reserve(images); }

  void add(gpu::DeviceImage&& image, bool has_alpha, const ImageBox& box, bool may_leave_to_device) {
    if (may_leave_to_device && !has_alpha) image.rules = image_rules(plan_, image.size, box);
    add_to(batch_.images, std::move(image), has_alpha, box, std::nullopt);
  }

  // `frame` is not yet upright.
  void add_scaled_first(gpu::DeviceImage frame, Orientation orientation, const ImageBox& box) {
    FrameStep step{FrameStep::convert, *frame.chroma, orientation, orientation.reorder(frame.size)};
    const int64_t sample_bytes = size_of(step.chroma.dtype());
    gpu::DeviceImage scaled = frame;
    for (const FrameStep::Kind kind : {FrameStep::luma, FrameStep::blue, FrameStep::red}) {
      step.kind = kind;
      const Tensor& canvas = planes_plans_.emplace_back(step.planes_plan(plan_, box)).output;
      const PerAxis<int64_t> chroma_size{1, ceil_div(frame.size[kHeight], 1 << step.chroma.row_shift),
                                         ceil_div(frame.size[kWidth], 1 << step.chroma.column_shift)};
      gpu::DeviceImage plane{&planes_plans_.back(),
                             kind == FrameStep::luma ? frame.size : chroma_size,
                             1,
                             0,
                             {frame.planes[kind]}};
      plane.orient(orientation);
      plane.target = batch_.scratch_bytes / sample_bytes;
      scaled.planes[kind] = {plane.target, canvas.size[kWidth], 1};
      scaled.size = canvas.size;
      batch_.scratch_bytes += round_up(canvas.bytes(), gpu::kVectorBytes);
      add_to(batch_.planes, std::move(plane), false, box, step);
    }
    step.kind = FrameStep::convert;
    scaled.chroma->row_shift = scaled.chroma->column_shift = 0;
    add_to(batch_.frames, std::move(scaled), false, box, step);
  }

  const gpu::ImageBatch& planned(ImageCache& cache) {
    cache.find_or_make(plan_, runners_);
    for (const Unplanned& each : unplanned_) (*each.list)[each.index].planned = each.runner->plan;
    return batch_;
  }

 private:
  struct Unplanned {
    std::vector<gpu::DeviceImage>* list;
    size_t index;
    const ImageRunner* runner;
  };

  void add_to(std::vector<gpu::DeviceImage>& list, gpu::DeviceImage&& image, bool has_alpha,
              const ImageBox& box, std::optional<FrameStep> step) {
    const cpu::ImageForm form{
        {image.plan->input_dtype, 1, image.size, image.channels}, has_alpha, std::nullopt};
    if (!image.rules) unplanned_.push_back({&list, list.size(), &runners_[{true, form, box, step}]});
    list.push_back(std::move(image));
  }

  const PreprocessPlan& plan_;
  gpu::ImageBatch batch_;
  std::deque<PreprocessPlan> planes_plans_;
  ImageRunners runners_;
  std::vector<Unplanned> unplanned_;
};

}  // namespace

ImageBox DeviceBatches::Use::box() const {
  return has_box ? ImageBox({{{0, 1}, rows, columns}}) : std::nullopt;
}

std::optional<Chroma> DeviceBatches::Use::chroma() const {
  if (!has_chroma) return std::nullopt;
  return Chroma{Matrix(matrix), full_range != 0, int(row_shift), int(column_shift), int(bits)};
}

// `base` is the address that kernels get, or 0 for a Buffer.
void DeviceBatches::add_uses(const py::tuple& source, int64_t base, std::vector<Use>& uses) const {
  const auto [count, height, width, channels] = source[kShape].cast<std::array<int64_t, 4>>();
  Use use{};
  use.height = height, use.width = width, use.channels = channels;
  use.has_alpha = source[kSourceHasAlpha].cast<bool>();
  int64_t size = size_of(plan_.input_dtype), image_step = 0;
  if (const py::object given = source[kSourceChroma]; !given.is_none()) {
    const Chroma chroma = chroma_from(given);
    use.has_chroma = true, use.is_scaled_first = is_scaled_first(given);
    use.matrix = int64_t(chroma.matrix), use.full_range = chroma.full_range, use.bits = chroma.bits;
    use.row_shift = chroma.row_shift, use.column_shift = chroma.column_shift;
    size = size_of(chroma.dtype());
  }
  const auto planes = source[kPlanes].cast<std::vector<std::array<int64_t, 5>>>();
  if (planes.size() != (use.has_chroma ? 3 : 1) || (channels != 1 && channels < channels_))
    fail<ValueError>("an image does not fit the plan");
  for (size_t i = planes.size(); i-- > 0;) {
    const auto [address, step, row, pixel, channel] = planes[i];
    use.planes[i] = {(address - base) / size, row, pixel};
    image_step = step, use.channel_step = channels > 1 ? channel : 0;
  }
  for (int64_t image = 0; image < count; ++image, use.planes[0].origin += image_step) uses.push_back(use);
}

void DeviceBatches::run(gpu::Device& device, const py::list& sources, const std::vector<int>& orientations,
                        py::handle given_boxes, py::handle batch, py::handle stream) {
  const std::vector<ImageBox> boxes = boxes_from(given_boxes, orientations.size());
  // CUDA's images share a launch wherever they lie. OpenCL's do if they lie in one buffer.
  std::vector<Use> images;
  std::vector<gpu::Memory> memories;
  for (const py::handle source : sources) {
    const auto fields = source.cast<py::tuple>();
    const gpu::Memory memory = memory_of(fields[kMemory], 0);
    add_uses(fields, stream.is_none() ? 0 : int64_t(memory), images);
    memories.resize(images.size(), memory);
  }
  if (images.size() != orientations.size() || (images.size() != 1 && images.size() != boxes.size()))
    fail<ValueError>("the batch does not fit the plan");
  std::map<gpu::Memory, std::vector<Use>> groups;
  for (size_t place = 0; place < boxes.size(); ++place) {
    const size_t index = images.size() == 1 ? 0 : place;
    Use& use = groups[memories[index]].emplace_back(images[index]);
    use.place = int64_t(place), use.orientation = orientations[index], use.has_box = boxes[place].has_value();
    if (use.has_box) use.rows = (*boxes[place])[kHeight], use.columns = (*boxes[place])[kWidth];
  }
  const gpu::Memory target = memory_of(batch, int64_t(boxes.size()) * plan_.output.bytes());
  for (auto& [memory, uses] : groups)
    start(device, *find_or_make(device, std::move(uses)), {memory, target}, stream);
}

std::shared_ptr<const gpu::Pipeline> DeviceBatches::find_or_make(gpu::Device& device, std::vector<Use> uses) {
  const auto found = std::find_if(kept_.begin(), kept_.end(), [&](const Kept& kept) {
    return kept.device == &device && kept.uses.size() == uses.size() &&
           std::memcmp(kept.uses.data(), uses.data(), uses.size() * sizeof(Use)) == 0;
  });
  if (found != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, found);
    return found->pipeline;
  }
  const std::shared_ptr<const gpu::Pipeline> pipeline = make(device, uses);
  kept_.push_front({&device, std::move(uses), pipeline});
  if (kept_.size() > kMostKeptBatches) kept_.pop_back();
  return pipeline;
}

std::shared_ptr<const gpu::Pipeline> DeviceBatches::make(gpu::Device& device, const std::vector<Use>& uses) {
  const cpu::DefaultFloatModes modes;
  // One plan for all is made on the host, once, and saves every later call a launch.
  const auto is_like_first = [&](const Use& use) {
    return use.height == uses[0].height && use.width == uses[0].width &&
           std::memcmp(&use.rows, &uses[0].rows, sizeof use.rows) == 0 &&
           std::memcmp(&use.columns, &uses[0].columns, sizeof use.columns) == 0;
  };
  const bool leaves_to_device =
      device.info.has_float64 && !std::all_of(uses.begin(), uses.end(), is_like_first);
  BatchDraft draft(plan_, uses.size());
  for (const Use& use : uses) {
    gpu::DeviceImage image{&plan_,
                           {1, use.height, use.width},
                           use.channels,
                           use.channel_step,
                           {use.planes[0], use.planes[1], use.planes[2]},
                           use.chroma()};
    image.target = use.place * plan_.output.elements();
    const Orientation orientation = Orientation::of_exif(int(use.orientation));
    if (use.is_scaled_first) {
      draft.add_scaled_first(std::move(image), orientation, use.box());
    } else {
      image.orient(orientation);
      draft.add(std::move(image), use.has_alpha, use.box(), leaves_to_device);
    }
  }
  const gpu::ImageBatch& batch = draft.planned(cache_);
  std::shared_ptr<const gpu::Pipeline> pipeline;
  call_driver([&] {
    pipeline = gpu::fitting_pipeline(
        device, [&](const gpu::DeviceInfo& limits) { return gpu::preprocess_recipe(batch, limits); });
  });
  return pipeline;
}

int64_t DeviceBatches::bytes() const {
  int64_t total = 0;
  // The device has a copy of the tables.
  for (const Kept& kept : kept_)
    total += int64_t(kept.uses.size() * sizeof(Use) + 2 * kept.pipeline->tables().size() * sizeof(int32_t));
  return total;
}

std::vector<std::string> DeviceBatches::last_sources() const {
  return kept_.empty() ? std::vector<std::string>{} : kept_.front().pipeline->recipe().sources();
}

}  // namespace pyacl::bindings
