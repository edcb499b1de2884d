// What the kernels share that hold a whole block in another form, and run other kernels on that.
#pragma once

#include "cpu/arrays/copy.h"
#include "cpu/common/lines.h"
#include "cpu/kernels.h"

namespace pyacl::cpu {

// Short rows with gaps between them are converted sooner from a dense copy, and to one.
inline View packed_if_short(const Tensor& tensor, const View& view) {
  const bool packs = tensor.row_length() < tuning::kShortStagedRow && !view.is_dense(tensor);
  return packs ? View::dense(scratch(tensor.bytes()), tensor) : view;
}

// Calls `body(their first, how many came before, how many)` for runs of whole pixels, in order. They are
// short enough for several steps to find them in the cache.
template <class Body>
void for_each_run(const Tensor& tensor, const View& view, const Body& body) {
  const int64_t length = view.is_dense(tensor) ? tensor.elements() : tensor.row_length();
  const int64_t most = round_up(tuning::kStagedRun, tensor.inner);
  RowCursor row(tensor, 0);
  for (int64_t before = 0; before < tensor.elements(); before += length, row.advance(tensor)) {
    for (int64_t at = 0; at < length; at += most)
      body(row.in<std::byte>(view) + at * size_of(tensor.dtype), before + at, std::min(most, length - at));
  }
}

// The same for a body that reads the runs, and for one that writes them.
template <class Body>
void read_runs(const Tensor& tensor, const View& view, const Body& body) {
  const View source = packed_if_short(tensor, view);
  const HeldScratch kept;
  if (source.data != view.data) copy(tensor, source, view);
  for_each_run(tensor, source, body);
}

template <class Body>
void write_runs(const Tensor& tensor, const View& view, const Body& body) {
  const View target = packed_if_short(tensor, view);
  const HeldScratch kept;
  for_each_run(tensor, target, body);
  if (target.data != view.data) copy(tensor, view, target);
}

// From the reals that a scale has summed to its results, as ScaleSettings::working_dtype says.
inline void cast_results(decltype(ByteLoops::cast) cast, const ScalePlan& plan, DType real,
                         const std::byte* values, std::byte* results, int64_t count) {
  if (real != DType::f64 || !plan.rounds_by_way_of_float())
    return cast(real, values, plan.output.dtype, results, count);
  constexpr int64_t kAtOnce = 2048;
  alignas(64) std::byte singles[kAtOnce * sizeof(float)];
  for (int64_t i = 0; i < count; i += kAtOnce) {
    cast(real, values + i * sizeof(double), DType::f32, singles, std::min(kAtOnce, count - i));
    cast(DType::f32, singles, plan.output.dtype, results + i, std::min(kAtOnce, count - i));
  }
}

// Writes `function(a[i], b[i])`. Compilers vectorise a loop of a fixed length whose arrays are apart.
template <class A, class B, class Result, class Function>
void map_elements(const A* a, const B* b, Result* results, int64_t count, const Function function) {
  constexpr int kChunk = 64;
  int64_t done = 0;
  for (; done + kChunk <= count; done += kChunk) {
    Result some[kChunk];
    for (int i = 0; i < kChunk; ++i) some[i] = function(a[done + i], b[done + i]);
    std::memcpy(results + done, some, sizeof some);
  }
  for (; done < count; ++done) results[done] = function(a[done], b[done]);
}

template <class A, class Result, class Function>
void map_elements(const A* a, Result* results, int64_t count, const Function function) {
  map_elements(a, a, results, count, [=](A element, A) { return function(element); });
}

// BitPatterns::has, in lanes of the elements' own size.
template <class Bits>
auto test_for(const BitPatterns& patterns) {
  return [mask = Bits(patterns.mask), first = Bits(patterns.first), span = Bits(patterns.span)](Bits bits) {
    return Bits((bits & mask) - first) <= span;
  };
}

}  // namespace pyacl::cpu
