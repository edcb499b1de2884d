#include "cpu/runtime/float_state.h"

#include <limits>

namespace pyacl::cpu {

bool float_flags_work() {
  static const bool work = [] {
    const DefaultFloatModes modes;
    const uint64_t saved = float_flags();
    set_float_flags(saved & ~(kInvalidFlag | kUnderflowFlag | kOverflowFlag));
    volatile float tiny = 1e-30f, huge = 1e30f, nan = std::numeric_limits<float>::quiet_NaN();
    tiny = tiny * tiny;
    huge = huge * huge;
#if defined(__x86_64__)
    float maximum = nan;
    asm volatile("maxps %0, %0" : "+x"(maximum));
#else
    nan = std::numeric_limits<float>::infinity() * tiny;
    tiny = nan;
#endif
    const uint64_t raised = float_flags();
    set_float_flags(saved);
    return (raised & kInvalidFlag) && (raised & kUnderflowFlag) && (raised & kOverflowFlag);
  }();
  return work;
}

}  // namespace pyacl::cpu
