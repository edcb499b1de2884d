// OpenCL and CUDA devices, their buffers and the plans that run on them.
#include <thread>

#include "bindings/arguments.h"
#include "bindings/cpython/exceptions.h"
#include "bindings/cpython/lazy_plan.h"
#include "bindings/cpython/ndarray.h"
#include "bindings/device_call.h"
#include "cpu/runtime/thread_pool.h"
#include "gpu/background.h"
#include "gpu/recipes/candidates.h"

namespace pyacl::bindings {
namespace {

using gpu::Operator;
using opencl::Buffer;
using opencl::Device;
using opencl::DeviceInfo;

// A driver that is still at work when the process tears its libraries down may crash. This runs once the
// interpreter has stopped, so no daemon thread can begin another call.
void finish_before_exit() {
  if (gpu::is_forked()) return;
  while (driver_calls_in_flight > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  gpu::finish_background(true);
  try {
    opencl::synchronize();
  } catch (const DeviceError&) {  // nobody is left to tell
  }
}

void copy_in_parallel(std::byte* target, const std::byte* source, int64_t bytes) {
  constexpr int64_t kPiece = 128 << 10;
  const cpu::Uninterrupted guard;  // a signal handler may itself transfer, and the lock is held
  cpu::parallel_for(ceil_div(bytes, kPiece), kPiece / 8, [=](Range pieces) {
    const int64_t begin = pieces.begin * kPiece;
    std::memcpy(target + begin, source + begin, std::min(pieces.end * kPiece, bytes) - begin);
  });
}

std::byte* host_data(py::handle object, const Buffer& buffer, Access access) {
  const Array array = array_of(object.ptr(), access);
  if (!PyArray_IS_C_CONTIGUOUS(as_ndarray(object.ptr())) || array.bytes() != buffer.bytes()) {
    fail<ValueError>("a transfer needs a dense array of ", buffer.bytes(), " bytes");
  }
  return array.data;
}

// For tests: the same device with other limits, and a context of its own.
Device& imitate(const Device& device, const py::kwargs& changes) {
  DeviceInfo info = device.details;
  const auto change = [&](const char* name, auto& field) {
    if (changes.contains(name)) field = changes[name].cast<int64_t>();
  };
  if (changes.contains("prelude")) info.prelude += changes["prelude"].cast<std::string>();
  change("is_gpu", info.is_gpu);
  change("has_float64", info.has_float64);
  change("has_int64", info.has_int64);
  change("has_ieee_floats", info.has_ieee_floats);
  change("max_argument_bytes", info.max_argument_bytes);
  change("shares_host_memory", info.shares_host_memory);
  change("has_local_memory", info.has_local_memory);
  change("memory_bytes", info.memory_bytes);
  change("max_buffer_bytes", info.max_buffer_bytes);
  change("local_bytes", info.local_bytes);
  change("max_group_size", info.max_group_size);
  change("compute_units", info.compute_units);
  return Device::create(info);
}

py::dict usage_of(Device& device) {
  const auto pool = device.runtime().pool.usage();
  const std::pair<const char*, int64_t> counts[] = {{"live_bytes", pool.live_bytes},
                                                    {"idle_bytes", pool.idle_bytes},
                                                    {"idle_limit", pool.idle_limit},
                                                    {"allocations", pool.allocations}};
  py::dict usage;
  for (const auto& [name, count] : counts) usage[name] = count;
  return usage;
}

void bind_devices(py::module_& module) {
  module.attr("LARGE_BYTES") = gpu::kLargeBytes;
  constexpr auto kLasting = py::return_value_policy::reference;
  py::class_<gpu::Device>(module, "AnyDevice")
      .def_property_readonly("name", [](const gpu::Device& device) { return py::bytes(device.info.name); })
      .def("programs", [](gpu::Device& device) {
        const auto usage = device.programs.usage();
        return py::dict(py::arg("compiled") = usage.compiled, py::arg("loaded") = usage.loaded);
      });
  py::class_<Device, gpu::Device>(module, "OpenClDevice", py::is_final())
      .def("describe",
           [](const Device& device) {
             const DeviceInfo& info = device.details;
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
             const std::byte* data = host_data(array, buffer, Access::read);
             call_driver([&] { device.runtime().transfers.upload(data, buffer, copy_in_parallel); });
           })
      .def("download", [](Device& device, const Buffer& buffer, py::handle array) {
        std::byte* data = host_data(array, buffer, Access::write);
        call_driver([&] { device.runtime().transfers.download(buffer, data, copy_in_parallel); });
      });
  py::class_<Buffer>(module, "Buffer", py::is_final());

  module.def(
      "opencl_devices",
      [] {
        std::vector<Device*> found;
        call_driver([&] { found = opencl::devices(); });
        return found;
      },
      kLasting);
  module.def("has_opencl_library", &opencl::has_library);
  module.def("opencl_library_failures", [] { return py::bytes(opencl::library_failures()); });
  module.def("synchronize", [] { call_driver(opencl::synchronize); });
  module.def("finish_compiling", [] { call_driver([] { gpu::finish_background(false); }); });

  py::class_<cuda::Context, gpu::Device>(module, "CudaContext", py::is_final())
      .def("wait", [](cuda::Context& context, uintptr_t stream) {
        call_driver([&] { cuda::Stream(context, reinterpret_cast<CUstream_st*>(stream)).wait(); });
      });
  module.def(
      "cuda_context",
      [](int ordinal, const std::vector<std::string>& compilers) {
        cuda::Context* context;
        call_driver([&] { context = &cuda::Context::of(ordinal, compilers); });
        return context;
      },
      kLasting);
  // For tests, which have no GPU.
  module.def("compile_for_cuda",
             [](const std::vector<std::string>& compilers, int architecture, const std::string& text) {
               cuda::Nvrtc compiler(compilers, architecture, INT_MAX);
               std::string binary;
               call_driver([&] { binary = compiler.compile(compiler.prelude() + text); });
               return py::bytes(binary);
             });
}

// From a Storage, as python/pyacl/_run/folding.py has it.
gpu::Storage storage_from(py::handle given) {
  const auto [runs, origin, middle_axis] =
      given.cast<std::tuple<std::vector<std::pair<int64_t, int64_t>>, int64_t, int>>();
  gpu::Storage storage{{}, origin, middle_axis};
  for (const auto& [count, step] : runs) storage.runs.push_back({count, step});
  return storage;
}

std::shared_ptr<Operator> make_operator(gpu::Device& device, std::shared_ptr<const AnyPlan> plan,
                                        gpu::Storage storage, gpu::CallForecast forecast) {
  const Plan& outline = plan->outline();
  const gpu::Footprint footprint{outline.input.bytes(), outline.output.bytes(),
                                 outline.index_use == IndexUse::none ? 0 : outline.indices().bytes(),
                                 storage.input_span(outline.input)};
  std::shared_ptr<Operator> made;
  call_driver([&] {
    plan = gpu::with_needed_tables(plan, device.info);
    const auto candidates = [plan, storage](const gpu::DeviceInfo& info, gpu::Tier tier) {
      return plan->visit([&](const auto& kind) { return gpu::candidates(kind, {storage, info, tier}); });
    };
    made = std::make_shared<Operator>(device, candidates, footprint, forecast);
  });
  return made;
}

std::shared_ptr<Operator> configure_on(gpu::Device& device, LazyPlan& lazy, int64_t outer, int64_t inner,
                                       py::handle storage, int64_t expected_calls, bool is_first) {
  return make_operator(device, carrying(lazy.get(), outer, inner), storage_from(storage),
                       {expected_calls, is_first});
}

// The floor of integers copies them.
std::shared_ptr<Operator> copy_on(Device& device, py::handle dtype, int64_t elements, py::handle storage) {
  const Tensor tensor{dtype_named(dtype), elements};
  const AnyPlan plan(plan_elementwise(Elementwise::floor, tensor, tensor.dtype, {{}}, Rounding::half_even));
  return make_operator(device, std::make_shared<AnyPlan>(plan), storage_from(storage), {});
}

void run_operator(Operator& op, py::handle input, py::handle output, py::handle indices, py::handle stream) {
  const gpu::Footprint& needed = op.footprint;
  start(op.device, *op.for_next_call(),
        {memory_of(input, needed.input_span.end), memory_of(output, needed.output_bytes),
         memory_of(indices, needed.index_bytes)},
        stream);
}

gpu::Tier tier_of(bool is_family) { return is_family ? gpu::Tier::family : gpu::Tier::specialised; }

void bind_operators(py::module_& module) {
  py::class_<Operator, std::shared_ptr<Operator>>(module, "DeviceOperator", py::is_final())
      .def_property_readonly("name", [](Operator& op) { return op.pipeline()->name(); })
      .def_property_readonly(
          "table_bytes", [](Operator& op) { return op.pipeline()->tables().capacity() * sizeof(int32_t); })
      .def("run", &run_operator)
      .def(
          "candidates",
          [](Operator& op, bool of_family) {
            std::vector<std::string> names;
            for (const gpu::Recipe& recipe : op.recipes(tier_of(of_family))) names.push_back(recipe.name);
            return names;
          },
          py::arg("of_family") = false)
      .def("sources",
           [](Operator& op, size_t number, py::handle tier) {
             return op.recipes(enumerator<gpu::Tier>(tier)).at(number).sources();
           })
      .def("remember", &Operator::remember)
      .def(
          "select",
          [](Operator& op, size_t number, bool of_family) {
            call_driver([&] { op.select(tier_of(of_family), number); });
          },
          py::arg("candidate"), py::arg("of_family") = false)
      .def("tune", [](Operator& op) {
        std::vector<Operator::Timing> timings;
        call_driver([&] { timings = op.tune(); });
        py::dict seconds;
        for (const Operator::Timing& timing : timings) seconds[timing.name.c_str()] = timing.seconds;
        return seconds;
      });
  module.def("configure_on", &configure_on);
  module.def("copy_on", &copy_on);
}

}  // namespace

void bind_gpu(py::module_& module) {
  const py::tuple bases = py::make_tuple(py::handle(device_error_type()), py::handle(PyExc_MemoryError));
  py::register_local_exception<gpu::DeviceMemoryError>(module, "DeviceMemoryError", bases);
  bind_devices(module);
  bind_operators(module);
  Py_AtExit(finish_before_exit);
}

}  // namespace pyacl::bindings
