// Preprocess: its plan, and running it on host arrays, which are (H, W, C) views, or on device buffers.
#include <deque>

#include "bindings/arguments.h"
#include "bindings/cpython/ndarray.h"
#include "bindings/device_batches.h"
#include "cpu/arrays/copy.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::bindings {
namespace {

Framing framing_from(py::handle framing) {
  return {sizes_from(framing.attr("size")), enumerator<Fit>(framing.attr("fit")),
          framing.attr("resize").cast<std::optional<int64_t>>(),
          unless_none(framing.attr("like"), enumerator<Like>),
          unless_none(framing.attr("fit_like"), enumerator<FitLike>)};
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
                          spec.attr("has_boxes").cast<bool>(),
                          spec.attr("sources").cast<std::vector<int64_t>>(), border,
                          spec.attr("rescale").cast<std::optional<double>>(), values("mean"), values("std"),
                          quant_from(spec.attr("out_quant"))});
}

// The fields of a Picture, as python/pyacl/_ops/preprocess/images.py has it.
enum { kPixels, kOrientation, kHasAlpha, kChroma, kChromaPlanes, kReadRows };

// Takes images of any size.
class Preprocessor {
 public:
  explicit Preprocessor(py::handle spec)
      : plan_(std::make_shared<PreprocessPlan>(preprocess_plan(spec))),
        channels_(spec.attr("channels").cast<int64_t>()) {}

  int64_t table_bytes() const {
    return int64_t(plan_->channels.size() * sizeof(OutputChannel)) + cache_.bytes() + batches_.bytes();
  }

  // Refuses the box as a run would, for an upright image of that size.
  void check_box(py::handle size, py::handle box) const {
    const cpu::DefaultFloatModes modes;
    plan_image(*plan_, {plan_->input_dtype, 1, sizes_from(size), channels_}, box_from(box), false);
  }

  // For tests.
  auto device_sources() const { return batches_.last_sources(); }

  // `batch` is an (N, H, W, C) view. There are N pictures, or one for N boxes.
  void run_on_host(const py::tuple& pictures, py::handle given_boxes, py::handle batch) {
    const Tensor& canvas = plan_->output;
    const Array wanted = array_of(batch.ptr(), Access::write);
    const std::vector<ImageBox> boxes = boxes_from(given_boxes, pictures.size());
    const auto count = int64_t(boxes.size());
    if (!(wanted.shape ==
          Shape{count, canvas.size[kHeight], canvas.size[kWidth], int64_t(plan_->channels.size())}) ||
        wanted.item_size != size_of(canvas.dtype) ||
        (pictures.size() != 1 && pictures.size() != boxes.size()))
      fail<ValueError>("the batch does not fit the plan");

    const bool is_planar = canvas.inner == 1;
    const AxisOrder order = is_planar ? AxisOrder{0, 3, 1, 2} : AxisOrder{0, 1, 2, 3};
    const cpu::Folding folding{is_planar ? 2 : 1, 2};
    bool writes_in_place = has_plain_rows(wanted.transposed(order), folding);

    std::vector<cpu::Image> images;
    images.reserve(pictures.size());
    for (const py::handle picture : pictures) {
      const cpu::Image& image = images.emplace_back(image_from(picture.cast<py::tuple>()));
      for (const Array* array : {&image.pixels, &image.u, &image.v})
        writes_in_place &= !array->data || !array->may_overlap(wanted);
    }
    const auto index_of = [&](int64_t place) { return images.size() == 1 ? 0 : place; };
    ImageRunners runners;
    std::vector<const ImageRunner*> chosen;
    std::vector<const cpu::Image*> sources;
    std::deque<cpu::Image> scaled_frames;
    std::deque<PlaneStep> steps;
    for (int64_t place = 0; place < count; ++place) {
      const cpu::Image* image = &images[index_of(place)];
      ImageKey key{false, image->form, boxes[place]};
      if (is_scaled_first(pictures[index_of(place)].cast<py::tuple>()[kChroma])) {
        key.step = scale_first(scaled_frames.emplace_back(*image), key.box, steps);
        image = &scaled_frames.back();
        key.form = image->form;
      }
      sources.push_back(image);
      chosen.push_back(&runners[key]);
    }
    for (const PlaneStep& step : steps) runners[step.key];
    cache_.find_or_make(*plan_, runners);

    cpu::StandIn stand_in;
    const Array target = wanted.transposed(order);
    const Array written = writes_in_place ? target : stand_in.dense(target.shape, target.item_size);
    std::vector<cpu::ImageRun> runs;
    for (int64_t place = 0; place < count; ++place) {
      Array one = written;
      one.narrow(0, {place, place + 1});
      const cpu::ImageKernel& kernel = *chosen[place]->kernel;
      const cpu::ImageRun run{&kernel, sources[place], *fold(one, folding), {0, kernel.units}};
      const py::object read_rows = pictures[index_of(place)].cast<py::tuple>()[kReadRows];
      read_rows.is_none() ? runs.push_back(run) : run_in_bands(run, read_rows);
    }
    std::vector<cpu::ImageRun> plane_runs;
    for (const PlaneStep& step : steps) {
      const cpu::ImageKernel& kernel = *runners[step.key].kernel;
      plane_runs.push_back({&kernel, &step.image, *fold(step.result, {0, 2}), {0, kernel.units}});
    }
    without_gil([&] {
      cpu::run(plane_runs);
      cpu::run(runs);
      if (!writes_in_place) cpu::copy(target, written);
    });
  }

  // The arguments are DeviceBatches's.
  void run_on_device(gpu::Device& device, const py::list& sources, const std::vector<int>& orientations,
                     py::handle boxes, py::handle batch, py::handle stream) {
    batches_.run(device, sources, orientations, boxes, batch, stream);
  }

 private:
  // The scale of one plane of a frame, or of two that are interleaved.
  struct PlaneStep {
    cpu::Image image;
    ImageKey key;
    cpu::StandIn memory;
    Array result;
  };

  static constexpr int64_t kBandBytes = 2 << 20;

  bool fits(int64_t channels) const { return channels == 1 || channels >= channels_; }

  cpu::Image image_from(const py::tuple& picture) const {
    const Array pixels = array_of(picture[kPixels].ptr());
    const Orientation orientation = Orientation::of_exif(picture[kOrientation].cast<int>());
    if (pixels.ndim() != 3 || !fits(pixels.shape[2]) ||
        (picture[kChroma].is_none() && pixels.item_size != size_of(plan_->input_dtype)))
      fail<ValueError>("an image does not fit the plan");
    if (picture[kChroma].is_none())
      return cpu::Image::of_pixels(*plan_, pixels, orientation, picture[kHasAlpha].cast<bool>());
    const Chroma chroma = chroma_from(picture[kChroma]);
    const auto planes = picture[kChromaPlanes].cast<py::tuple>();
    const Array u = array_of(planes[0].ptr()), v = array_of(planes[1].ptr());
    const Shape shape{ceil_div(pixels.shape[0], 1 << chroma.row_shift),
                      ceil_div(pixels.shape[1], 1 << chroma.column_shift), 1};
    const auto has_samples = [&](const Array& plane) { return plane.item_size == size_of(chroma.dtype()); };
    if (!(u.shape == shape && v.shape == shape) || !has_samples(pixels) || !has_samples(u) ||
        !has_samples(v) || plan_->input_dtype != DType::u8 || channels_ > 3)
      fail<ValueError>("a frame does not fit the plan");
    const bool fills_canvas = PerAxis<int64_t>{1, pixels.shape[0], pixels.shape[1]} == plan_->output.size;
    return cpu::Image::of_yuv(pixels, u, v, chroma, orientation, fills_canvas && plan_->output.inner == 3);
  }

  // The image's pixels only say how it lies. `read_rows(top, bottom)` gives those rows, which lie the same
  // way.
  static void run_in_bands(cpu::ImageRun run, py::handle read_rows) {
    const cpu::Image& whole = *run.image;
    const int64_t height = whole.pixels.shape[0], stride = whole.pixels.strides[0], units = run.kernel->units;
    cpu::Image band = whole;
    run.image = &band;
    for (run.strips.end = 0; run.strips.end < units;) {
      run.strips = {run.strips.end, run.strips.end + 1};
      while (run.strips.end < units &&
             (run.strips.size() < cpu::num_threads() ||
              run.kernel->rows_read({run.strips.begin, run.strips.end + 1}).size() * std::abs(stride) <=
                  kBandBytes))
        ++run.strips.end;
      const Range read = run.kernel->rows_read(run.strips);
      const int64_t begin = std::clamp<int64_t>(read.begin, 0, height - 1),
                    end = std::clamp(read.end, begin + 1, height);
      const py::object rows = stride > 0 ? read_rows(begin, end) : read_rows(height - end, height - begin);
      const Array given = array_of(rows.ptr());
      if (given.ndim() != 3 || given.shape[0] != end - begin || given.shape[1] != whole.pixels.shape[1] ||
          given.strides[0] != std::abs(stride))
        fail<ValueError>("some rows do not fit their image");
      band.pixels.data = given.data - (stride > 0 ? begin : end - 1) * stride;
      without_gil([&] { cpu::run({run}); });
    }
  }

  // Makes `frame` the 4:4:4 one that its planes are scaled to, and adds the steps that do that.
  FrameStep scale_first(cpu::Image& frame, const ImageBox& box, std::deque<PlaneStep>& steps) const {
    FrameStep step{FrameStep::convert, *frame.form.chroma, frame.form.orientation, frame.form.upright.size};
    const auto scaled = [&](FrameStep::Kind kind, const Array& planes) {
      step.kind = kind;
      if (step.keeps_plane(*plan_, box)) return planes;
      const PreprocessPlan plan = step.planes_plan(*plan_, box);
      const Tensor& canvas = plan.output;
      PlaneStep& added = steps.emplace_back();
      added.image = cpu::Image::of_pixels(plan, planes, step.orientation, false);
      added.key = {false, added.image.form, box, step};
      added.result =
          added.memory.dense({canvas.size[kHeight], canvas.size[kWidth], canvas.inner}, planes.item_size);
      return added.result;
    };
    const Array y = scaled(FrameStep::luma, frame.pixels);
    Array u = frame.u, v = frame.v;
    if (std::abs(v.data - u.data) == u.item_size && u.strides[0] == v.strides[0] &&
        u.strides[1] == v.strides[1] && u.is_swapped == v.is_swapped) {
      u.shape[2] = 2;
      u.strides[2] = v.data - u.data;
      u = v = scaled(FrameStep::both_chroma, u);
      u.narrow(2, {0, 1});
      v.narrow(2, {1, 2});
    } else {
      u = scaled(FrameStep::blue, u);
      v = scaled(FrameStep::red, v);
    }
    Chroma unshared = step.chroma;
    unshared.row_shift = unshared.column_shift = 0;
    frame = cpu::Image::of_yuv(y, u, v, unshared, {}, plan_->output.inner == 3);
    step.kind = FrameStep::convert;
    return step;
  }

  std::shared_ptr<const PreprocessPlan> plan_;
  int64_t channels_;  // of the images. One may have more, or one for all
  ImageCache cache_;
  DeviceBatches batches_{*plan_, channels_, cache_};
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
      .def("check_box", &Preprocessor::check_box)
      .def("device_sources", &Preprocessor::device_sources)
      .def("run_on_host", &Preprocessor::run_on_host)
      .def("run_on_device", &Preprocessor::run_on_device);
  module.def("placement", &placement);
}

}  // namespace pyacl::bindings
