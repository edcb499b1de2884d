// Indices with missing values. Elements become ranks, of which the winner has the highest and a missing one
// 0. The kernels for unsigned integers pool those. Blocks keeps that small.

#include "cpu/select.h"
#include "cpu/wrappers/staging.h"

namespace pyacl::cpu {
namespace {

// Ranks under the marker move up by one, into its place.
template <class Bits>
struct IntegerRanks {
  Bits flip, marker;

  explicit IntegerRanks(const PoolPlan& plan)
      : flip(Bits(unsigned_flip(plan.input.dtype) ^ (plan.least_wins ? ~uint64_t{0} : 0))),
        marker(Bits(plan.nodata->input.bits ^ flip)) {}

  Bits rank_of(Bits bits) const {
    const Bits key = bits ^ flip;
    return key == marker ? Bits{0} : Bits(key + (key < marker));
  }
  Bits element_of(Bits rank) const { return (rank == 0 ? marker : Bits(rank - (rank <= marker))) ^ flip; }
};

// Both zeros have the middle rank, and every NaN the one past the winning infinity.
template <class Bits>
struct FloatRanks {
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  Bits flip, infinity, marker;
  BitPatterns missing;

  explicit FloatRanks(const PoolPlan& plan)
      : flip(plan.least_wins ? kSign : 0),
        infinity(Bits(infinity_bits(plan.input.dtype))),
        marker(Bits(plan.nodata->input.bits)),
        missing(plan.nodata->missing) {}

  Bits rank_of(Bits bits) const {
    const Bits magnitude = bits & Bits(~kSign);
    const Bits rank = (bits ^ flip) & kSign ? Bits(kSign - magnitude) : Bits(kSign + magnitude);
    return test_for<Bits>(missing)(bits) ? Bits{0} : magnitude > infinity ? Bits(~Bits{0}) : rank;
  }
  Bits element_of(Bits rank) const {
    const Bits bits = rank >= kSign ? Bits(rank - kSign) : Bits(Bits(kSign - rank) | kSign);
    return rank == 0 ? marker : rank == kSign ? Bits{0} : Bits(bits ^ flip);
  }
};

PoolPlan plan_of_ranks(PoolPlan plan) {
  constexpr DType kUnsigned[] = {DType::u8, DType::u16, DType::u32, DType::u64};
  plan.input.dtype = plan.output.dtype = kUnsigned[__builtin_ctz(size_of(plan.input.dtype))];
  plan.mode = PoolMode::max;
  plan.least_wins = false;
  plan.nodata.reset();
  return plan;
}

template <class Bits, class Ranks>
class RankedPool : public Kernel {
 public:
  explicit RankedPool(const PoolPlan& plan)
      : ranks_(plan), plan_(plan_of_ranks(plan)), kernel_(configure(plan_)) {
    units = 1;
    unit_nanoseconds = double(kernel_->units) * kernel_->unit_nanoseconds + 0.1 * double(plan.input.bytes());
    name = kernel_->name;
  }

  int64_t table_bytes() const override { return kernel_->table_bytes(); }

  void run(const Buffers& buffers, Range) const override {
    ScratchLayout layout;
    const int64_t input = layout.add(plan_.input.bytes()), output = layout.add(plan_.output.bytes());
    const HeldScratch memory(layout.bytes);
    Bits *const taps = reinterpret_cast<Bits*>(memory.at(input)), *const winners = reinterpret_cast<Bits*>(
                                                                      memory.at(output));
    read_runs(plan_.input, buffers.input, [&](std::byte* items, int64_t before, int64_t count) {
      map_elements(reinterpret_cast<const Bits*>(items), taps + before, count,
                   [ranks = ranks_](Bits bits) { return ranks.rank_of(bits); });
    });
    cpu::run(*kernel_, {View::dense(taps, plan_.input), View::dense(winners, plan_.output), buffers.indices});
    write_runs(plan_.output, buffers.output, [&](std::byte* items, int64_t before, int64_t count) {
      map_elements(winners + before, reinterpret_cast<Bits*>(items), count,
                   [ranks = ranks_](Bits rank) { return ranks.element_of(rank); });
    });
  }

 private:
  Ranks ranks_;
  PoolPlan plan_;
  KernelPtr kernel_;
};

}  // namespace

KernelPtr ranked_pool(const PoolPlan& plan) {
  if (!plan.is_ranked()) return nullptr;
  return with_bits(plan.input.dtype, [&](auto tag) -> KernelPtr {
    using Bits = typename decltype(tag)::type;
    if (is_float(plan.input.dtype)) return std::make_unique<RankedPool<Bits, FloatRanks<Bits>>>(plan);
    return std::make_unique<RankedPool<Bits, IntegerRanks<Bits>>>(plan);
  });
}

}  // namespace pyacl::cpu
