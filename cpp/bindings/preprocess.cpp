// Preprocess: its plan, and running it on host arrays, which are (H, W, C) views, or on device buffers.
#include "bindings/arguments.h"
#include "bindings/cpython/ndarray.h"
#include "bindings/driver_call.h"
#include "bindings/image_cache.h"
#include "cpu/arrays/copy.h"
#include "cpu/runtime/thread_pool.h"
#include "opencl/recipes/candidates.h"

namespace pyacl::bindings {
namespace {

Framing framing_from(py::handle framing) {
  return {sizes_from(framing.attr("size")), enumerator<Fit>(framing.attr("fit")),
          framing.attr("resize").cast<std::optional<int64_t>>(),
          unless_none(framing.attr("like"), enumerator<Like>)};
}

PreprocessPlan preprocess_plan(py::handle spec) {
  const cpu::DefaultFloatModes modes;
  const auto values = [&](const char* name) { return spec.attr(name).cast<std::vector<double>>(); };
  std::vector<Element> border;
  for (const py::handle value : spec.attr("border_value"))
    border.push_back(element_from(value, dtype_named(spec.attr("input_dtype"))));
  return plan_preprocess({framing_from(spec.attr("framing")), enumerator<Method>(spec.attr("method")),
                          spec.attr("antialias").cast<std::optional<bool>>(),
                          dtype_named(spec.attr("input_dtype")), dtype_named(spec.attr("output_dtype")),
                          spec.attr("channels").cast<int64_t>(), spec.attr("planar_output").cast<bool>(),
                          spec.attr("swap_rb").cast<bool>(), border,
                          spec.attr("rescale").cast<std::optional<double>>(), values("mean"), values("std"),
                          quant_from(spec.attr("out_quant"))});
}

// Takes images of any size.
class Preprocessor {
 public:
  explicit Preprocessor(py::handle spec) : plan_(std::make_shared<PreprocessPlan>(preprocess_plan(spec))) {}

  int64_t table_bytes() const {
    return int64_t(plan_->channels.size() * sizeof(OutputChannel)) + cache_.bytes();
  }

  // For tests.
  auto device_operators() const { return cache_.device_operators(); }

  // `batch` is an (N, H, W, C) view.
  void run_on_host(const py::tuple& images, const py::tuple& boxes, py::handle batch) {
    const Tensor& canvas = plan_->output;
    const Array wanted = array_of(batch.ptr(), Access::write);
    const auto channels = int64_t(plan_->channels.size());
    if (!(wanted.shape ==
          Shape{int64_t(images.size()), canvas.size[kHeight], canvas.size[kWidth], channels}) ||
        wanted.item_size != size_of(canvas.dtype))
      fail<ValueError>("the batch does not fit the plan");

    const bool is_planar = canvas.inner == 1;
    const AxisOrder order = is_planar ? AxisOrder{0, 3, 1, 2} : AxisOrder{0, 1, 2, 3};
    const cpu::Folding folding{is_planar ? 2 : 1, 2};
    bool writes_in_place = has_plain_rows(wanted.transposed(order), folding);

    Runners runners;
    std::vector<cpu::StandIn> stand_ins(images.size() + 1);
    std::vector<std::pair<const ImageRunner*, View>> inputs;
    for (size_t index = 0; index < images.size(); ++index) {
      const Array array = array_of(images[index].ptr());
      if (array.ndim() != 3 || array.shape[2] != channels || array.item_size != size_of(plan_->input_dtype))
        fail<ValueError>("an image does not fit the plan");
      writes_in_place &= !array.may_overlap(wanted);
      std::optional<cpu::Image> image = cpu::Image::in_place(array, plan_->input_dtype);
      if (!image)
        without_gil([&] { image = cpu::Image::copied(array, plan_->input_dtype, stand_ins[index]); });
      inputs.push_back(
          {&runners[{nullptr, 1, image->order, image->tensor, box_from(boxes[index])}], image->view});
    }
    find_or_make(runners);

    const Array target = wanted.transposed(order);
    const Array written = writes_in_place ? target : stand_ins.back().dense(target.shape, target.item_size);
    std::vector<cpu::ImageRun> runs;
    for (const auto& [runner, input] : inputs) {
      Array place = written;
      place.narrow(0, {int64_t(runs.size()), int64_t(runs.size()) + 1});
      runs.push_back({runner->kernel.get(), {input, *fold(place, folding), {}}});
    }
    without_gil([&] {
      cpu::run(runs);
      if (!writes_in_place) cpu::copy(target, written);
    });
  }

  // Fills `batch` from `place` on with the images in `images`, one for each of `boxes`.
  void run_on_device(opencl::Device& device, const opencl::Buffer& images, py::handle tensor,
                     const py::tuple& boxes, const opencl::Buffer& batch, int64_t place) {
    const Tensor image = tensor_from(tensor);
    const auto total = int64_t(boxes.size());
    if (images.bytes() < total * image.bytes() || batch.bytes() < (place + total) * plan_->output.bytes())
      fail<ValueError>("a buffer is smaller than its plan");
    const auto order = image.outer > 1 ? cpu::ChannelOrder::planes : cpu::ChannelOrder::pixels;
    // Neighbours that have the same box share a launch.
    for (int64_t first = 0, count; first < total; first += count) {
      for (count = 1; first + count < total && py::object(boxes[first]).equal(boxes[first + count]);) ++count;
      Runners runners;
      const ImageRunner& runner = runners[{&device, count, order, image, box_from(boxes[first])}];
      find_or_make(runners);
      call_driver([&] {
        runner.device_operator->run({images.memory(), batch.memory(), nullptr, first, place + first});
      });
    }
  }

 private:
  using Runners = std::map<ImageKey, ImageRunner>;
  static constexpr double kPlanNanoseconds = 40e3;

  ImageRunner make(const ImageKey& key) const {
    const bool is_reversed = key.order == cpu::ChannelOrder::reversed_pixels;
    ImagePlan image = plan_image(*plan_, key.tensor, key.box);
    if (!key.device) {
      const auto kernel = std::make_shared<cpu::ImageKernel>(
          is_reversed ? plan_->for_reversed_channels() : *plan_, std::move(image), key.tensor.outer);
      return {kernel, nullptr, kernel->table_bytes()};
    }
    const int64_t table_bytes = 2 * image.scale.table_bytes();  // the device has a copy
    auto candidates = [key, plan = plan_, image = std::move(image)](const opencl::DeviceInfo& info,
                                                                    opencl::Tier tier) {
      return opencl::candidates(opencl::ImageBatch{*plan, image, key.tensor, key.count}, info, tier);
    };
    const opencl::Footprint footprint{key.count * key.tensor.bytes(), key.count * plan_->output.bytes()};
    return {nullptr, std::make_shared<opencl::Operator>(*key.device, std::move(candidates), footprint, 1),
            table_bytes};
  }

  // Planning a new size takes a good part of the time of running it, so the threads share that too.
  void find_or_make(Runners& wanted) {
    std::vector<Runners::value_type*> missing;
    for (auto& entry : wanted) {
      const ImageRunner* kept = cache_.find(entry.first);
      kept ? void(entry.second = *kept) : missing.push_back(&entry);
    }
    if (missing.empty()) return;
    const auto make_all = [&] {
      cpu::parallel_for(int64_t(missing.size()), kPlanNanoseconds, [&](Range range) {
        for (int64_t i = range.begin; i < range.end; ++i) missing[i]->second = make(missing[i]->first);
      });
    };
    missing.front()->first.device ? call_driver(make_all) : without_gil(make_all);
    for (const auto* entry : missing) cache_.keep(entry->first, entry->second);
  }

  std::shared_ptr<const PreprocessPlan> plan_;
  ImageCache cache_;
};

py::tuple placement(py::handle framing, py::handle source, py::handle box) {
  const PerAxis<AxisPlacement> axes = place(framing_from(framing), sizes_from(source), box_from(box));
  return py::make_tuple(py::make_tuple(axes[kHeight].scale, axes[kWidth].scale),
                        py::make_tuple(axes[kHeight].offset, axes[kWidth].offset));
}

}  // namespace

void bind_preprocess(py::module_& module) {
  py::class_<Preprocessor>(module, "Preprocessor", py::is_final())
      .def(py::init<py::handle>())
      .def_property_readonly("table_bytes", &Preprocessor::table_bytes)
      .def("device_operators", &Preprocessor::device_operators)
      .def("run_on_host", &Preprocessor::run_on_host)
      .def("run_on_device", &Preprocessor::run_on_device);
  module.def("placement", &placement);
}

}  // namespace pyacl::bindings
