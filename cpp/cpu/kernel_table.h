// The list of kernels, as one instruction set has them.
#pragma once

#include <variant>

#include "cpu/kernels.h"

namespace pyacl::cpu {

// A wrapper turns plans that the rows below cannot run into plans that they can. An engine takes whatever is
// left of its kind. A special kernel only saves time, and so may be turned off.
PYACL_NAMED_ENUM(Role, wrapper, engine, special)

template <class PlanType>
using Configure = KernelPtr (*)(const PlanType&);

struct KernelRow {
  const char* name;
  Role role;
  // Null if the instruction set lacks this kernel.
  std::variant<std::nullptr_t, Configure<PoolPlan>, Configure<ScalePlan>, Configure<ElementwisePlan>,
               Configure<ConversionPlan>, Configure<PadPlan>, Configure<MaxBackwardPlan>,
               Configure<UnpoolPlan>>
      configure;
};

// Every instruction set has the same rows. The first that takes a plan runs it.
struct KernelTable {
  const KernelRow* rows;
  int count;
  ByteLoops (*byte_loops)();
};

// clang-format off
namespace scalar { extern const KernelTable kTable; }
namespace neon { extern const KernelTable kTable; }
namespace neon82 { extern const KernelTable kTable; }
namespace avx2 { extern const KernelTable kTable; }
namespace avx512 { extern const KernelTable kTable; }
// clang-format on

}  // namespace pyacl::cpu
