// OpenCL devices, their buffers and the plans that run on them.
#include <atomic>
#include <thread>

#include "bindings/arguments.h"
#include "bindings/cpython/exceptions.h"
#include "bindings/cpython/gil.h"
#include "bindings/cpython/ndarray.h"
#include "cpu/runtime/thread_pool.h"
#include "opencl/operator.h"
#include "opencl/recipes/candidates.h"

namespace pyacl::bindings {
namespace {

using opencl::Buffer;
using opencl::Device;
using opencl::DeviceInfo;
using opencl::Operator;

std::atomic<int> calls_in_flight{0};

// Calls `body` without the GIL, as drivers may compile or wait.
template <class Body>
void call_driver(const Body& body) {
  struct Departure {
    ~Departure() { --calls_in_flight; }
  };
  ++calls_in_flight;
  without_gil([&] {
    const Departure departure;
    body();
  });
}

// A driver that is still at work when the process tears its libraries down may crash. This runs once the
// interpreter has stopped, so no daemon thread can begin another call.
void finish_before_exit() {
  if (opencl::is_forked()) return;
  while (calls_in_flight > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  try {
    opencl::synchronize();
  } catch (const DeviceError&) {  // nobody is left to tell
  }
}

void copy_in_parallel(std::byte* target, const std::byte* source, int64_t bytes) {
  constexpr int64_t kPiece = 128 << 10;
  cpu::parallel_for(ceil_div(bytes, kPiece), kPiece / 8, [=](Range pieces) {
    const int64_t begin = pieces.begin * kPiece;
    std::memcpy(target + begin, source + begin, std::min(pieces.end * kPiece, bytes) - begin);
  });
}

std::byte* host_data(py::handle object, const Buffer& buffer, bool writes) {
  const NdArray* array = NdArray::from(object.ptr());
  if (!array || !array->is_c_contiguous() || (writes && !array->is_writable()) ||
      object.attr("nbytes").cast<int64_t>() != buffer.bytes()) {
    fail<ValueError>("a transfer needs a dense array of ", buffer.bytes(), " bytes");
  }
  return array->data;
}

// For tests: the same device with other limits, and a context of its own.
Device& imitate(const Device& device, const py::kwargs& changes) {
  DeviceInfo info = device.info;
  const auto change = [&](const char* name, auto& field) {
    if (changes.contains(name)) field = changes[name].cast<int64_t>();
  };
  change("has_float64", info.has_float64);
  change("shares_host_memory", info.shares_host_memory);
  change("has_local_memory", info.has_local_memory);
  change("memory_bytes", info.memory_bytes);
  change("max_buffer_bytes", info.max_buffer_bytes);
  change("local_bytes", info.local_bytes);
  change("max_group_size", info.max_group_size);
  change("compute_units", info.compute_units);
  return Device::create(std::move(info));
}

py::dict usage_of(Device& device) {
  const auto pool = device.runtime().pool.usage();
  const auto programs = device.runtime().programs.usage();
  const std::pair<const char*, int64_t> counts[] = {
      {"live_bytes", pool.live_bytes},   {"idle_bytes", pool.idle_bytes}, {"idle_limit", pool.idle_limit},
      {"allocations", pool.allocations}, {"compiled", programs.compiled}, {"loaded", programs.loaded}};
  py::dict usage;
  for (const auto& [name, count] : counts) usage[name] = count;
  return usage;
}

void bind_devices(py::module_& module) {
  constexpr auto kLasting = py::return_value_policy::reference;
  py::class_<Device>(module, "OpenClDevice")
      .def("describe",
           [](const Device& device) {
             const DeviceInfo& info = device.info;
             const char* kind = info.is_gpu ? "gpu" : info.is_cpu ? "cpu" : "accelerator";
             return py::make_tuple(py::bytes(info.name), py::bytes(info.platform_name), kind,
                                   info.memory_bytes, info.has_float64);
           })
      .def("usage", &usage_of)
      .def("imitate", &imitate, kLasting)
      .def("allocate", [](Device& device,
                          int64_t bytes) { return std::make_unique<Buffer>(device.runtime().pool, bytes); })
      .def("upload",
           [](Device& device, py::handle array, const Buffer& buffer) {
             const std::byte* data = host_data(array, buffer, false);
             call_driver([&] { device.runtime().transfers.upload(data, buffer, copy_in_parallel); });
           })
      .def("download", [](Device& device, const Buffer& buffer, py::handle array) {
        std::byte* data = host_data(array, buffer, true);
        call_driver([&] { device.runtime().transfers.download(buffer, data, copy_in_parallel); });
      });
  py::class_<Buffer>(module, "Buffer");

  module.def(
      "opencl_devices",
      [] {
        std::vector<Device*> found;
        call_driver([&] { found = opencl::devices(); });
        return found;
      },
      kLasting);
  module.def("has_opencl_library", &opencl::has_library);
  module.def("synchronize", [] { call_driver(opencl::synchronize); });
}

std::unique_ptr<Operator> make_operator(Device& device, opencl::Candidates candidates,
                                        opencl::Footprint footprint, bool recurring) {
  std::unique_ptr<Operator> made;
  call_driver(
      [&] { made = std::make_unique<Operator>(device, std::move(candidates), footprint, recurring); });
  return made;
}

template <class PlanType>
std::unique_ptr<Operator> configure_on(Device& device, std::shared_ptr<PlanType> plan, bool recurring) {
  opencl::Footprint footprint{plan->input.bytes(), plan->output.bytes()};
  if constexpr (std::is_same_v<PlanType, PoolPlan>)
    footprint.index_bytes = 8 * plan->with_indices() * plan->output.elements();
  if constexpr (std::is_same_v<PlanType, UnpoolPlan>) footprint.index_bytes = 8 * plan->input.elements();
  return make_operator(
      device,
      [plan](const DeviceInfo& info, opencl::Tier tier) { return opencl::candidates(*plan, info, tier); },
      footprint, recurring);
}

std::unique_ptr<Operator> configure_preprocess(Device& device, std::shared_ptr<PreprocessPlan> plan,
                                               std::shared_ptr<ImagePlan> image_plan, py::handle tensor,
                                               int64_t count) {
  const Tensor image = tensor_from(tensor);
  const auto candidates = [=](const DeviceInfo& info, opencl::Tier tier) {
    return opencl::candidates(opencl::PreprocessJob{*plan, *image_plan, image, count}, info, tier);
  };
  return make_operator(device, candidates, {count * image.bytes(), count * plan->output.bytes()}, false);
}

void run_operator(Operator& op, const Buffer& input, const Buffer& output, const Buffer* indices,
                  int64_t first_input, int64_t first_output) {
  const opencl::Footprint& needed = op.footprint;
  if (input.bytes() < needed.input_bytes || output.bytes() < needed.output_bytes ||
      (indices ? indices->bytes() : 0) < needed.index_bytes) {
    fail<ValueError>("a buffer is smaller than its plan");
  }
  call_driver([&] {
    op.run(
        {input.memory(), output.memory(), indices ? indices->memory() : nullptr, first_input, first_output});
  });
}

void bind_operators(py::module_& module) {
  py::class_<Operator>(module, "DeviceOperator")
      .def_property_readonly("name", [](Operator& op) { return op.pipeline()->name(); })
      .def("run", &run_operator)
      .def("candidates", &Operator::candidate_names)
      .def("select", [](Operator& op, size_t number) { call_driver([&] { op.select(number); }); })
      .def("tune", [](Operator& op) {
        std::vector<Operator::Timing> timings;
        call_driver([&] { timings = op.tune(); });
        py::dict seconds;
        for (const Operator::Timing& timing : timings) seconds[timing.name.c_str()] = timing.seconds;
        return seconds;
      });
  module.def("configure_on", &configure_on<PoolPlan>)
      .def("configure_on", &configure_on<ScalePlan>)
      .def("configure_on", &configure_on<ElementwisePlan>)
      .def("configure_on", &configure_on<PadPlan>)
      .def("configure_on", &configure_on<UnpoolPlan>)
      .def("configure_preprocess", &configure_preprocess);
}

}  // namespace

void bind_opencl(py::module_& module) {
  const py::tuple bases = py::make_tuple(py::handle(device_error_type()), py::handle(PyExc_MemoryError));
  py::register_local_exception<opencl::DeviceMemoryError>(module, "DeviceMemoryError", bases);
  bind_devices(module);
  bind_operators(module);
  Py_AtExit(finish_before_exit);
}

}  // namespace pyacl::bindings
