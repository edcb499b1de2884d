// Every kind of plan, behind the questions that whoever runs one asks.
#pragma once

#include <memory>
#include <variant>

#include "plan/adjoint.h"
#include "plan/elementwise.h"
#include "plan/pad.h"
#include "plan/pool.h"
#include "plan/scale.h"
#include "plan/unpool.h"

namespace pyacl {

// The one list of the kinds. A kind that lacks one of the members below, a CPU kernel or OpenCL candidates
// stops the build.
class AnyPlan {
 public:
  using Kinds = std::variant<ElementwisePlan, PadPlan, PoolPlan, ScalePlan, MaxBackwardPlan, UnpoolPlan>;

  explicit AnyPlan(Kinds plan) : plan_(std::move(plan)) {}

  template <class Body>
  decltype(auto) visit(Body&& body) const {
    return std::visit(body, plan_);
  }

  template <class Kind>
  const Kind& as() const {
    return std::get<Kind>(plan_);
  }

  const Plan& outline() const;

  // Whether the spatial axes may be cut. If not, a Region spans them whole.
  bool has_local_taps() const;

  // Whether the spatial axes may be taken in the order in which they lie in memory.
  bool may_reorder_axes() const;

  // The bytes that a kernel holds for each element of its input and of its output, if it holds them all at
  // once. Such a plan is best run in parts.
  int staged_bytes() const;

  // Whether its parts must keep the last inner axis whole.
  bool joins_channels() const;

  // The plan that computes `region` with the whole's bits, from the `sources` of its ranges.
  AnyPlan part(const Region& region) const;

  // The plan for arrays whose spatial axis i is this one's order[i]. Bits, indices and ties stay the same.
  AnyPlan transposed(const PerAxis<int>& order) const;

  // The ranges of the input that `outputs` read, to be joined in order. There are two where a border wraps.
  std::vector<Range> sources(int axis, Range outputs) const;

  // The first output whose centre lies at or past `position` of the input. It may be out of range.
  int64_t first_output_at(int axis, int64_t position) const;

  // Where the outputs lie: for a window, at the mean of the taps that count. Empty without local taps.
  Positions positions(int axis) const;

  Margins margins(int axis) const;
  int64_t table_bytes() const;

 private:
  friend std::shared_ptr<const AnyPlan> carrying(std::shared_ptr<const AnyPlan> plan, int64_t outer,
                                                 int64_t inner);

  Kinds plan_;
};

// The plan for so many outer and inner elements: `plan` itself if it has those.
std::shared_ptr<const AnyPlan> carrying(std::shared_ptr<const AnyPlan> plan, int64_t outer, int64_t inner);

}  // namespace pyacl
