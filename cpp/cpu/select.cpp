#include "cpu/select.h"

#include "cpu/wrappers/masked_scale.h"
#include "cpu/wrappers/ranked_pool.h"
#include "cpu/wrappers/staged_scale.h"
#include "cpu/wrappers/tabulated_signal.h"
#include "cpu/runtime/float_state.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/thread_pool.h"
#include "cpu/targets.h"

namespace pyacl::cpu {
namespace {

struct Tables {
  KernelTable<PoolPlan> (*pool)();
  KernelTable<ElementwisePlan> (*elementwise)();
  KernelTable<ScalePlan> (*nearest_scale)(), (*fixed_scale)(), (*real_scale)(), (*signal_scale)(),
      (*staged_scale)();
  KernelTable<SpreadPlan> (*spread)();
  KernelTable<ConversionPlan> (*conversion)();
  ByteLoops (*byte_loops)();
};

#define PYACL_TABLES(target)                                                                                 \
  Tables {                                                                                                   \
    target::pool_kernels, target::elementwise_kernels, target::nearest_scale_kernels,                        \
        target::fixed_scale_kernels, target::real_scale_kernels, target::signal_scale_kernels,               \
        target::staged_scale_kernels, target::spread_kernels, target::conversion_kernels, target::byte_loops \
  }

Tables tables_of(Isa isa) {
  switch (isa) {
#if defined(PYACL_HAS_NEON82)
    case Isa::neon: return has_armv82() ? PYACL_TABLES(neon82) : PYACL_TABLES(neon);
#elif defined(PYACL_HAS_NEON)
    case Isa::neon: return PYACL_TABLES(neon);
#endif
#ifdef PYACL_HAS_AVX2
    case Isa::avx2: return PYACL_TABLES(avx2);
#endif
#ifdef PYACL_HAS_AVX512
    case Isa::avx512: return PYACL_TABLES(avx512);
#endif
    default: return PYACL_TABLES(scalar);
  }
}

template <class PlanType>
std::unique_ptr<Kernel> first_accepting(const KernelTable<PlanType>& table, Isa isa, const PlanType& plan) {
  for (const KernelEntry<PlanType>& entry : table) {
    if (!entry.accepts(plan)) continue;
    std::unique_ptr<Kernel> kernel = entry.configure(plan);
    if (!kernel) continue;
    kernel->name = kernel_name(isa, plan.input.dtype, entry.family);
    return kernel;
  }
  return nullptr;
}

// Unless it is forced, AVX-512 runs only what benchmarks/scaling.py finds it to win.
// It loses where its vectors stay part empty, and where the work is all unaligned loads and stores.
template <class PlanType>
bool avx512_wins(const PlanType&) {
  return true;
}

bool avx512_wins(const PoolPlan& plan) {
  const int64_t size = size_of(plan.input.dtype), pixel = plan.input.inner * size;
  const bool slides = plan.axes[kWidth].stride == 1;
  const bool has_wide_totals =
      plan.statistic == Statistic::mean && (plan.squares || plan.converts() || plan.window_taps() > 256);
  if (slides && has_wide_totals && size <= 2 && plan.output.row_length() >= 16) return true;
  if (pixel >= 32 && pixel < 64) return false;
  // Large windows spend their time on the input.
  if (plan.window_taps() >= 64 && plan.input.row_bytes() >= 256 && plan.input.dtype != DType::f32)
    return true;
  if (plan.output.row_bytes() < 64) return false;
  if (slides && plan.window_taps() > 256) return true;
  if (!slides && pixel > 16 && pixel < 256 && round_up(pixel, 32) < round_up(pixel, 64)) return false;
  if (plan.input.dtype == DType::f32) return plan.with_indices() || (slides && pixel < 32);
  return !(slides && plan.statistic == Statistic::mean && !plan.squares && size == 1 && pixel < 32);
}

bool avx512_wins(const ScalePlan& plan) {
  if (plan.arithmetic == Arithmetic::nearest) return false;
  if (plan.ruled_axis() != ScalePlan::kNoRuledAxis) return true;
  const int64_t shortest_row = std::min(plan.input.row_length(), plan.output.row_length());
  const int64_t enough = plan.arithmetic == Arithmetic::fixed ? 64 : 16;
  return shortest_row >= enough || plan.input.row_length() >= 2 * enough;
}

template <class PlanType>
std::unique_ptr<Kernel> select(KernelTable<PlanType> (*Tables::*table)(), const PlanType& plan) {
  Isa best = active_isa();
  if (best == Isa::avx512 && !isa_is_forced() && !avx512_wins(plan)) best = Isa::avx2;
  // Narrower vectors need less scratch, and so take some plans that the widest cannot.
  for (Isa isa : {best, best == Isa::avx512 ? Isa::avx2 : Isa::scalar, Isa::scalar}) {
    if (auto kernel = first_accepting((tables_of(isa).*table)(), isa, plan)) return kernel;
  }
  throw std::logic_error("the scalar kernels accept every plan");
}

}  // namespace

std::unique_ptr<Kernel> configure(const PoolPlan& plan) {
  return plan.is_ranked() ? ranked_pool(plan) : select(&Tables::pool, plan);
}

std::unique_ptr<Kernel> configure(const ScalePlan& plan) {
  if (plan.is_masked) return masked_scale(plan);
  if (plan.is_staged()) {
    auto fused = first_accepting(tables_of(active_isa()).staged_scale(), active_isa(), plan);
    return fused ? std::move(fused) : staged_scale(plan);
  }
  if (plan.ruled_axis() != ScalePlan::kNoRuledAxis)
    return plan.is_quicker_by_table() ? tabulated_signal(plan) : select(&Tables::signal_scale, plan);
  if (plan.arithmetic == Arithmetic::nearest) return select(&Tables::nearest_scale, plan);
  return select(plan.arithmetic == Arithmetic::fixed ? &Tables::fixed_scale : &Tables::real_scale, plan);
}

std::unique_ptr<Kernel> configure(const ElementwisePlan& plan) { return select(&Tables::elementwise, plan); }

std::unique_ptr<Kernel> configure(const SpreadPlan& plan) { return select(&Tables::spread, plan); }

std::unique_ptr<Kernel> configure(const ConversionPlan& plan) { return select(&Tables::conversion, plan); }

std::string kernel_name(Isa isa, DType dtype, const char* family) {
  return std::string(name_of(isa)) + "_" + short_name(dtype) + "_" + family;
}

ByteLoops byte_loops() { return tables_of(active_isa()).byte_loops(); }

void run(const Kernel& kernel, const Buffers& buffers) {
  kernel.check(buffers);
  if (kernel.units == 1 && num_threads() > 1) {  // outside any job, so that its phases find the threads free
    const DefaultFloatModes modes;
    return kernel.run(buffers, {0, 1});
  }
  parallel_for(kernel.units, kernel.unit_nanoseconds, [&](Range units) { kernel.run(buffers, units); });
}

std::vector<std::string> kernel_families() {
  std::vector<std::string> families;
  const auto add = [&](const auto& table) {
    for (const auto& entry : table) families.push_back(entry.family);
  };
  const Tables tables = tables_of(active_isa());
  add(tables.pool());
  add(tables.elementwise());
  add(tables.nearest_scale());
  add(tables.fixed_scale());
  add(tables.real_scale());
  add(tables.signal_scale());
  add(tables.staged_scale());
  add(tables.spread());
  add(tables.conversion());
  return families;
}

}  // namespace pyacl::cpu
