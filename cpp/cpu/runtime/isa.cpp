#include "cpu/runtime/isa.h"

#include <atomic>

#include "core/error.h"

#if defined(PYACL_HAS_NEON82) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace pyacl::cpu {
namespace {

constexpr int kNotForced = -1;
std::atomic<int> forced{kNotForced};

bool is_supported(Isa isa) {
  switch (isa) {
    case Isa::scalar: return true;
#ifdef PYACL_HAS_NEON
    case Isa::neon: return true;
#endif
#ifdef PYACL_HAS_AVX2
    // Every processor with these three has F16C, which older compilers cannot ask for.
    case Isa::avx2:
      return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi2");
#endif
#ifdef PYACL_HAS_AVX512
    case Isa::avx512:
      return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
    default: return false;
  }
}

}  // namespace

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas;
  for (Isa isa : {Isa::scalar, Isa::neon, Isa::avx2, Isa::avx512}) {
    if (is_supported(isa)) isas.push_back(isa);
  }
  return isas;
}

Isa active_isa() {
  const int choice = forced;
  return choice == kNotForced ? supported_isas().back() : static_cast<Isa>(choice);
}

void force_isa(const std::string& name) {
  if (name.empty()) {
    forced = kNotForced;
    return;
  }
  std::string allowed;
  for (Isa isa : supported_isas()) {
    if (name == name_of(isa)) {
      forced = static_cast<int>(isa);
      return;
    }
    allowed += (allowed.empty() ? "" : ", ") + std::string(name_of(isa));
  }
  fail<ValueError>("PYACL_ISA='", name, "' is not supported on this machine; it may be one of: ", allowed);
}

bool isa_is_forced() { return forced != kNotForced; }

#if defined(PYACL_HAS_NEON82) && defined(__linux__)
bool has_armv82() {
  // The compiler may use all of Armv8.2 there, which these imply.
  constexpr unsigned long kNeeded =
      HWCAP_ASIMDDP | HWCAP_ASIMDRDM | HWCAP_ASIMDHP | HWCAP_FPHP | HWCAP_ATOMICS;
  return (getauxval(AT_HWCAP) & kNeeded) == kNeeded;
}
#elif defined(PYACL_HAS_NEON82)
bool has_armv82() { return true; }  // as all of Apple's have
#endif

}  // namespace pyacl::cpu
