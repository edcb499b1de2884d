// A plan as Python holds it.
#pragma once

#include <functional>
#include <memory>

#include "cpu/runtime/float_state.h"
#include "plan/any_plan.h"

namespace pyacl::bindings {

// A plan that describes its result at once. Tables can wait until that is allocated. The GIL guards it.
class LazyPlan {
 public:
  LazyPlan(int rank, const Plan& outline, std::function<AnyPlan()> make)
      : rank(rank), outline(outline), make_(std::move(make)) {}

  LazyPlan(int rank, AnyPlan plan)
      : rank(rank), outline(plan.outline()), made_(std::make_shared<AnyPlan>(std::move(plan))) {}

  const std::shared_ptr<const AnyPlan>& get() {
    if (!made_) {
      const cpu::DefaultFloatModes modes;
      made_ = std::make_shared<AnyPlan>(make_());
    }
    return made_;
  }

  int64_t table_bytes() const { return made_ ? made_->table_bytes() : 0; }

  const int rank;  // how many spatial axes the caller has: the last of the plan's three
  const Plan outline;

 private:
  std::function<AnyPlan()> make_;
  std::shared_ptr<const AnyPlan> made_;
};

}  // namespace pyacl::bindings
