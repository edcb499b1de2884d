#include "cpu/select.h"

#include <algorithm>
#include <atomic>

#include "cpu/runtime/float_state.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::cpu {
namespace {

// A bit for each row.
std::atomic<uint64_t> disabled_rows{0}, chosen_rows{0};

const KernelTable& table_of(Isa isa) {
  switch (isa) {
#if defined(PYACL_HAS_NEON82)
    case Isa::neon: return has_armv82() ? neon82::kTable : neon::kTable;
#elif defined(PYACL_HAS_NEON)
    case Isa::neon: return neon::kTable;
#endif
#ifdef PYACL_HAS_AVX2
    case Isa::avx2: return avx2::kTable;
#endif
#ifdef PYACL_HAS_AVX512
    case Isa::avx512: return avx512::kTable;
#endif
    default: return scalar::kTable;
  }
}

template <class PlanType>
KernelPtr first_accepting(Isa isa, const PlanType& plan) {
  const KernelTable& table = table_of(isa);
  assert(table.count <= 64);
  for (int i = 0; i < table.count; ++i) {
    const KernelRow& row = table.rows[i];
    const auto* const configure_row = std::get_if<Configure<PlanType>>(&row.configure);
    KernelPtr kernel = configure_row && !(disabled_rows >> i & 1) ? (*configure_row)(plan) : nullptr;
    if (!kernel) continue;
    assert(kernel->units > 0);
    chosen_rows |= uint64_t{1} << i;
    // A wrapper comes with the name of what it wraps, as in "avx2_f32_scale_real+scale_staged".
    kernel->name +=
        kernel->name.empty() ? std::string(name_of(isa)) + "_" + short_name(plan.input.dtype) + "_" : "+";
    kernel->name += row.name;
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
  if (plan.statistic == Statistic::median || plan.statistic == Statistic::spread) return true;
  const int64_t size = size_of(plan.input.dtype), pixel = plan.input.inner * size;
  const bool slides = plan.axes[kWidth].stride == 1;
  const bool has_wide_totals =
      plan.statistic == Statistic::mean && (plan.squares || plan.converts() || plan.window_taps() > 256);
  const bool is_plain_float = plan.input.dtype == DType::f32 && !has_wide_totals;
  const bool rereads_pixels =
      pixel >= 256 && plan.axes[kWidth].stride < plan.axes[kWidth].kernel && plan.output.size[kWidth] > 1;
  // With wide totals or many taps, the time goes to arithmetic, or to the input.
  if ((has_wide_totals && plan.input.dtype != DType::f32) || size == 8) return true;
  if (plan.window_taps() >= 25 && (!is_plain_float || rereads_pixels) && plan.input.row_bytes() >= 24)
    return true;
  if (pixel >= 32 && pixel < 64) return false;
  if (plan.output.row_bytes() < 64) return false;
  if (slides && plan.window_taps() > 256) return true;
  if (!slides && pixel > 16 && pixel < 256 && round_up(pixel, 32) < round_up(pixel, 64)) return false;
  if (plan.input.dtype == DType::f32)
    return plan.with_indices() || (pixel < 32 && (slides || plan.output.row_bytes() >= 512));
  if (plan.output.row_bytes() >= tuning::kSlidingRowBytesFrom) return true;
  return !(slides && plan.statistic == Statistic::mean && !plan.squares && size == 1 && pixel < 32);
}

bool avx512_wins(const ScalePlan& plan) {
  if (plan.arithmetic == Arithmetic::nearest) return false;
  if (plan.signal_axis() != ScalePlan::kNoSignalAxis) return true;
  const int64_t shortest_row = std::min(plan.input.row_length(), plan.output.row_length());
  const int64_t enough = plan.arithmetic == Arithmetic::fixed ? 64 : 16;
  return shortest_row >= enough || plan.input.row_length() >= 2 * enough;
}

}  // namespace

template <class PlanType>
KernelPtr configure(const PlanType& plan) {
  assert(plan.input.elements() > 0 && plan.output.elements() > 0);
  Isa best = active_isa();
  if (best == Isa::avx512 && !isa_is_forced() && !avx512_wins(plan)) best = Isa::avx2;
  // Narrower vectors need less scratch, and so take some plans that the widest cannot.
  for (Isa isa : {best, best == Isa::avx512 ? Isa::avx2 : Isa::scalar, Isa::scalar}) {
    if (KernelPtr kernel = first_accepting(isa, plan)) return kernel;
  }
  throw std::logic_error("the scalar kernels accept every plan");
}

template KernelPtr configure(const PoolPlan&);
template KernelPtr configure(const ScalePlan&);
template KernelPtr configure(const ElementwisePlan&);
template KernelPtr configure(const ConversionPlan&);
template KernelPtr configure(const PadPlan&);
template KernelPtr configure(const MaxBackwardPlan&);
template KernelPtr configure(const UnpoolPlan&);

ByteLoops byte_loops() { return table_of(active_isa()).byte_loops(); }

void run(const Kernel& kernel, const Buffers& buffers) {
  kernel.check(buffers);
  if (kernel.units == 1 && num_threads() > 1) {  // outside any job, so that its phases find the threads free
    const DefaultFloatModes modes;
    return kernel.run(buffers, {0, 1});
  }
  parallel_for(kernel.units, kernel.unit_nanoseconds, [&](Range units) { kernel.run(buffers, units); });
}

std::vector<KernelRow> kernel_rows() {
  const KernelTable& table = table_of(active_isa());
  std::vector<KernelRow> rows;
  std::copy_if(table.rows, table.rows + table.count, std::back_inserter(rows),
               [](const KernelRow& row) { return row.configure.index() != 0; });
  return rows;
}

void disable_kernels(const std::vector<std::string>& names) {
  const KernelRow *const begin = scalar::kTable.rows, *const end = begin + scalar::kTable.count;
  uint64_t rows = 0;
  for (const std::string& name : names) {
    const KernelRow* const row = std::find_if(
        begin, end, [&](const KernelRow& each) { return each.name == name && each.role == Role::special; });
    if (row == end) fail<ValueError>("'", name, "' is not a special kernel");
    rows |= uint64_t{1} << (row - begin);
  }
  disabled_rows = rows;
}

std::vector<std::string> take_chosen_kernels() {
  std::vector<std::string> names;
  for (uint64_t rows = chosen_rows.exchange(0); rows != 0; rows &= rows - 1)
    names.push_back(scalar::kTable.rows[__builtin_ctzll(rows)].name);
  return names;
}

}  // namespace pyacl::cpu
