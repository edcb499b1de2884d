#include "plan/any_plan.h"

namespace pyacl {
namespace {

template <class Kind>
constexpr bool kIsWhole = std::is_base_of_v<WholeImagePlan, std::decay_t<Kind>>;

}  // namespace

const Plan& AnyPlan::outline() const {
  return visit([](const Plan& plan) -> const Plan& { return plan; });
}

bool AnyPlan::has_local_taps() const {
  if (const auto* plan = std::get_if<ScalePlan>(&plan_))
    return std::none_of(plan->axes.begin(), plan->axes.end(),
                        [](const AxisTaps& taps) { return taps.ruled.is_adjoint; });
  return visit([](const auto& plan) { return !kIsWhole<decltype(plan)>; });
}

bool AnyPlan::may_reorder_axes() const {
  const auto* plan = std::get_if<ScalePlan>(&plan_);
  if (!plan) return has_local_taps();
  // Means of present taps always join rows before columns. Only those of bytes are exact in any order.
  const bool has_bytes = size_of(plan->input.dtype) == 1 && size_of(plan->output.dtype) == 1;
  return !plan->nodata || plan->is_masked || !plan->keeps_order || has_bytes;
}

int AnyPlan::staged_bytes() const {
  if (const auto* pool = std::get_if<PoolPlan>(&plan_)) {
    const int size = size_of(pool->input.dtype);
    if (pool->slides_indices()) return size + int{sizeof(int32_t)};
    return pool->min_valid                                 ? std::max(size, size_of(DType::f32))
           : pool->is_ranked() || pool->averages_middles() ? size
                                                           : 0;
  }
  const auto* plan = std::get_if<ScalePlan>(&plan_);
  if (plan && (plan->is_masked || plan->min_valid))
    return std::max(size_of(plan->working_dtype), size_of(DType::f32));
  if (plan && plan->arithmetic == Arithmetic::votes) return 2 * size_of(plan->input.dtype);
  if (plan && plan->is_staged()) return size_of(plan->working_dtype);
  return plan && plan->clip ? 1 : 0;  // so that its results are still in the cache
}

bool AnyPlan::joins_channels() const {
  const auto* plan = std::get_if<ScalePlan>(&plan_);
  return plan && plan->alpha_channels;
}

AnyPlan AnyPlan::part(const Region& region) const {
  return visit([&](const auto& plan) {
    if constexpr (kIsWhole<decltype(plan)>) {
      auto part = plan;
      part.carry(region.outer, region.inner);
      return AnyPlan(part);
    } else {
      return AnyPlan(plan.part(region).plan);
    }
  });
}

AnyPlan AnyPlan::transposed(const PerAxis<int>& order) const {
  return visit([&](const auto& plan) -> AnyPlan {
    if constexpr (kIsWhole<decltype(plan)>) {
      throw std::logic_error("this plan's axes keep their order");
    } else {
      return AnyPlan(plan.transposed(order));
    }
  });
}

std::vector<Range> AnyPlan::sources(int axis, Range outputs) const {
  check_range(outputs, outline().output, axis);
  return visit([&](const auto& plan) -> std::vector<Range> {
    if constexpr (kIsWhole<decltype(plan)>) {
      return {{0, plan.input.size[axis]}};
    } else {
      return plan.axes[axis].sources(outputs);
    }
  });
}

int64_t AnyPlan::first_output_at(int axis, int64_t position) const {
  return visit([&](const auto& plan) -> int64_t {
    if constexpr (kIsWhole<decltype(plan)>) {
      return 0;
    } else {
      return plan.axes[axis].first_output_at(position);
    }
  });
}

Positions AnyPlan::positions(int axis) const {
  return visit([&](const auto& plan) -> Positions {
    if constexpr (kIsWhole<decltype(plan)>) {
      return {};
    } else {
      return plan.axes[axis].positions();
    }
  });
}

Margins AnyPlan::margins(int axis) const {
  return visit([&](const auto& plan) -> Margins {
    if constexpr (kIsWhole<decltype(plan)>) {
      return {};
    } else {
      return plan.margins()[axis];
    }
  });
}

int64_t AnyPlan::table_bytes() const {
  return visit([](const auto& plan) { return plan.table_bytes(); });
}

std::shared_ptr<const AnyPlan> carrying(std::shared_ptr<const AnyPlan> plan, int64_t outer, int64_t inner) {
  if (plan->outline().input.outer == outer && plan->outline().input.inner == inner) return plan;
  auto changed = std::make_shared<AnyPlan>(*plan);
  std::visit([=](Plan& outline) { outline.carry(outer, inner); }, changed->plan_);
  return changed;
}

}  // namespace pyacl
