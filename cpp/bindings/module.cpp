#include "bindings/bindings.h"
#include "bindings/cpython/call_cache.h"
#include "bindings/cpython/exceptions.h"
#include "bindings/cpython/gil.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/openmp.h"
#include "cpu/runtime/thread_pool.h"
#include "cpu/select.h"

namespace pyacl::bindings {
namespace {

void bind_cpu(py::module_& module) {
  module.def("num_threads", [] { return look_for_data_loader(), cpu::num_threads(); });
  module.def("find_openmp", cpu::find_openmp);
  module.def("borrow_team", cpu::borrow_team);
  module.def("set_num_threads", [](int64_t count) { without_gil([=] { cpu::set_num_threads(count); }); });
  module.def("active_isa", [] { return name_of(cpu::active_isa()); });
  module.def("supported_isas", [] {
    std::vector<std::string> names;
    for (const cpu::Isa isa : cpu::supported_isas()) names.push_back(name_of(isa));
    return names;
  });
  module.def("force_isa", [](const std::string& name) {
    cpu::force_isa(name);
    clear_jobs();
  });
  module.def("isa_is_forced", &cpu::isa_is_forced);
  module.def("kernel_roles", [] {
    py::dict roles;
    for (const cpu::KernelRow& row : cpu::kernel_rows()) roles[row.name] = name_of(row.role);
    return roles;
  });
  module.def("disable_kernels", [](const std::vector<std::string>& names) {
    cpu::disable_kernels(names);
    clear_jobs();
  });
  module.def("take_chosen_kernels", &cpu::take_chosen_kernels);
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  if (!import_numpy() || !device_error_type()) throw py::error_already_set();
  module.add_object("DeviceError", device_error_type());
  py::register_local_exception_translator(set_python_error);
  watch_signals(py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>());

  bind_cpu(module);
  bind_plans(module);
  bind_pool_shares(module);
  bind_host(module);
  bind_preprocess(module);
  bind_gpu(module);
}

}  // namespace pyacl::bindings
