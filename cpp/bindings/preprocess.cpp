// Preprocess: its plans, and running it on host arrays. Images cross from Python as (H, W, C) views.
#include "cpu/geometry/preprocess.h"

#include <map>

#include "bindings/arguments.h"
#include "bindings/cpython/gil.h"
#include "bindings/cpython/ndarray.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::bindings {
namespace {

Framing framing_from(py::handle framing) {
  return {sizes_from(framing.attr("size")), enumerator<Fit>(framing.attr("fit")),
          framing.attr("resize").cast<std::optional<int64_t>>(),
          unless_none(framing.attr("like"), enumerator<Like>)};
}

PreprocessPlan plan_from(py::handle spec) {
  const auto values = [&](const char* name) { return spec.attr(name).cast<std::vector<double>>(); };
  return plan_preprocess({framing_from(spec.attr("framing")), enumerator<Method>(spec.attr("method")),
                          spec.attr("antialias").cast<std::optional<bool>>(),
                          dtype_named(spec.attr("input_dtype")), dtype_named(spec.attr("output_dtype")),
                          spec.attr("channels").cast<int64_t>(), spec.attr("planar_output").cast<bool>(),
                          spec.attr("swap_rb").cast<bool>(), values("border_value"),
                          spec.attr("rescale").cast<std::optional<double>>(), values("mean"), values("std"),
                          quant_from(spec.attr("out_quant"))});
}

enum class ChannelOrder { planes, pixels, reversed_pixels };

// The last three axes of an array, if the kernels can use them in place.
struct Image {
  ChannelOrder order;
  Tensor tensor;
  View view;

  static std::optional<Image> of(const NdArray& array, DType dtype, bool prefer_planes) {
    const Py_ssize_t *shape = array.shape + array.ndim - 3, *strides = array.strides + array.ndim - 3;
    const int64_t item = size_of(dtype), channels = shape[2];
    int64_t addresses = reinterpret_cast<intptr_t>(array.data);
    for (int axis = 0; axis < array.ndim; ++axis)
      addresses |= array.shape[axis] > 1 ? array.strides[axis] : 0;
    if (!array.dtype->is_native() || addresses % item != 0) return std::nullopt;

    const auto steps = [&](int axis, int64_t bytes) { return shape[axis] == 1 || strides[axis] == bytes; };
    const bool pixels = steps(1, channels * item) && (steps(2, item) || steps(2, -item));
    const PerAxis<int64_t> size{1, shape[0], shape[1]};
    if (steps(1, item) && (prefer_planes || !pixels))
      return Image{ChannelOrder::planes, {dtype, channels, size, 1}, {array.data, strides[2], 0, strides[0]}};
    if (!pixels) return std::nullopt;
    const bool reversed = !steps(2, item);
    return Image{reversed ? ChannelOrder::reversed_pixels : ChannelOrder::pixels,
                 {dtype, 1, size, channels},
                 {array.data - (reversed ? (channels - 1) * item : 0), 0, 0, strides[0]}};
  }
};

// Keeps the kernels of the image sizes that it has met. The GIL guards them.
class Preprocessor {
 public:
  explicit Preprocessor(std::shared_ptr<const PreprocessPlan> plan) : plan_(std::move(plan)) {}

  int64_t table_bytes() const { return table_bytes_; }

  bool reads(py::handle image) const { return input_of(image).has_value(); }

  // Does nothing and returns false unless it reads each image, and can write `batch` in place.
  bool run(const py::tuple& images, const py::tuple& boxes, py::handle batch) {
    const NdArray& results = checked_array(batch, 4, plan_->output.dtype);
    const Tensor& canvas = plan_->output;
    if (!results.is_writable() || results.shape[0] != Py_ssize_t(images.size()) ||
        results.shape[1] != canvas.size[kHeight] || results.shape[2] != canvas.size[kWidth])
      fail<ValueError>("the batch does not fit the plan");
    const std::optional<Image> output = Image::of(results, canvas.dtype, canvas.inner == 1);
    if (!output || output->tensor.inner != canvas.inner || output->order == ChannelOrder::reversed_pixels)
      return false;

    Kernels used;
    std::vector<std::pair<const KernelPointer*, Buffers>> pending;
    for (size_t index = 0; index < images.size(); ++index) {
      const std::optional<Image> input = input_of(images[index]);
      if (!input || NdArray::from(images[index].ptr())->may_overlap(results)) return false;
      View target = output->view;
      target.data += int64_t(index) * results.strides[0];
      pending.push_back(
          {&used[{input->order, input->tensor, box_from(boxes[index])}], {input->view, target, {}}});
    }
    find_or_make(used);
    std::vector<cpu::ImageJob> jobs;
    for (const auto& [kernel, buffers] : pending) jobs.push_back({kernel->get(), buffers});
    without_gil([&] { cpu::run(jobs); });
    return true;
  }

 private:
  static constexpr int64_t kMostBytes = 8 << 20, kEntryBytes = 2048;
  static constexpr double kPlanNanoseconds = 40e3;

  struct Key {
    ChannelOrder order;
    Tensor tensor;
    ImageBox box;

    auto fields() const {
      const PerAxis<Interval> ends = box.value_or(PerAxis<Interval>{});
      return std::tuple(order, tensor.size, box.has_value(), ends[kHeight].start, ends[kHeight].stop,
                        ends[kWidth].start, ends[kWidth].stop);
    }
    bool operator<(const Key& other) const { return fields() < other.fields(); }
  };
  using KernelPointer = std::shared_ptr<const cpu::ImageKernel>;
  using Kernels = std::map<Key, KernelPointer>;

  const NdArray& checked_array(py::handle object, int ndim, DType dtype) const {
    const NdArray* array = NdArray::from(object.ptr());
    if (!array || array->ndim != ndim || array->dtype->item_size != size_of(dtype) ||
        array->shape[ndim - 1] != Py_ssize_t(plan_->channels.size()))
      fail<ValueError>("an array does not fit the plan");
    return *array;
  }

  std::optional<Image> input_of(py::handle image) const {
    return Image::of(checked_array(image, 3, plan_->input_dtype), plan_->input_dtype, false);
  }

  KernelPointer make(const Key& key) const {
    PreprocessPlan plan = *plan_;
    if (key.order == ChannelOrder::reversed_pixels)
      for (OutputChannel& channel : plan.channels) channel.source = key.tensor.inner - 1 - channel.source;
    return std::make_shared<cpu::ImageKernel>(plan, plan_image(plan, key.tensor, key.box), key.tensor.outer);
  }

  // Planning a new size takes a good part of the time of running it, so the threads share that too.
  void find_or_make(Kernels& wanted) {
    std::vector<Kernels::value_type*> missing;
    for (auto& entry : wanted) {
      const auto found = kept_.find(entry.first);
      if (found != kept_.end()) entry.second = found->second;
      if (!entry.second) missing.push_back(&entry);
    }
    if (missing.empty()) return;
    without_gil([&] {
      cpu::parallel_for(int64_t(missing.size()), kPlanNanoseconds, [&](Range range) {
        for (int64_t i = range.begin; i < range.end; ++i) missing[i]->second = make(missing[i]->first);
      });
    });
    for (const auto* entry : missing) {
      const int64_t bytes = entry->second->table_bytes() + kEntryBytes;
      if (bytes > kMostBytes) continue;
      if (table_bytes_ + bytes > kMostBytes) kept_.clear(), table_bytes_ = 0;
      if (kept_.insert(*entry).second) table_bytes_ += bytes;
    }
  }

  std::shared_ptr<const PreprocessPlan> plan_;
  Kernels kept_;
  int64_t table_bytes_ = 0;
};

py::tuple placement(py::handle framing, py::handle source, py::handle box) {
  const PerAxis<AxisPlacement> axes = place(framing_from(framing), sizes_from(source), box_from(box));
  return py::make_tuple(py::make_tuple(axes[kHeight].scale, axes[kWidth].scale),
                        py::make_tuple(axes[kHeight].offset, axes[kWidth].offset));
}

}  // namespace

void bind_preprocess(py::module_& module) {
  py::class_<PreprocessPlan, std::shared_ptr<PreprocessPlan>>(module, "PreprocessPlan")
      .def(py::init(&plan_from));
  py::class_<ImagePlan, std::shared_ptr<ImagePlan>>(module, "ImagePlan")
      .def(py::init([](const PreprocessPlan& plan, py::handle image, py::handle box) {
        return plan_image(plan, tensor_from(image), box_from(box));
      }))
      .def_property_readonly("table_bytes", [](const ImagePlan& plan) { return plan.scale.table_bytes(); });
  py::class_<Preprocessor>(module, "Preprocessor")
      .def(py::init<std::shared_ptr<PreprocessPlan>>())
      .def_property_readonly("table_bytes", &Preprocessor::table_bytes)
      .def("reads", &Preprocessor::reads)
      .def("run", &Preprocessor::run);
  module.def("placement", &placement);
}

}  // namespace pyacl::bindings
