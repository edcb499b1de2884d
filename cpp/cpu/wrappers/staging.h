// What the kernels share that hold a whole block in another form, and run other kernels on that.
#pragma once

#include "cpu/arrays/copy.h"
#include "cpu/common/lines.h"
#include "cpu/kernel.h"

namespace pyacl::cpu {

// Short rows with gaps between them are converted sooner from a dense copy, and to one.
inline int64_t packed_bytes(const Tensor& tensor, const View& view) {
  constexpr int64_t kShortRow = 256;
  return tensor.row_length() < kShortRow && !view.is_dense(tensor) ? tensor.bytes() : 0;
}

// Calls `body(their first, how many came before, how many)` for runs of adjacent elements, in order.
template <class Body>
void for_each_run(const Tensor& tensor, const View& view, const Body& body) {
  if (view.is_dense(tensor)) return body(view.data, 0, tensor.elements());
  RowCursor row(tensor, 0);
  for (int64_t i = 0; i < tensor.rows(); ++i, row.advance(tensor))
    body(row.in<std::byte>(view), i * tensor.row_length(), tensor.row_length());
}

// The same for a body that reads the runs, and for one that writes them. `spare` has room for packed_bytes.
template <class Body>
void read_runs(const Tensor& tensor, const View& view, std::byte* spare, const Body& body) {
  const View source = packed_bytes(tensor, view) ? View::dense(spare, tensor) : view;
  if (source.data != view.data) copy(tensor, source, view);
  for_each_run(tensor, source, body);
}

template <class Body>
void write_runs(const Tensor& tensor, const View& view, std::byte* spare, const Body& body) {
  const View target = packed_bytes(tensor, view) ? View::dense(spare, tensor) : view;
  for_each_run(tensor, target, body);
  if (target.data != view.data) copy(tensor, view, target);
}

// Writes `function(a[i], b[i])`. Compilers vectorise a loop of a fixed length whose arrays are apart.
template <class A, class B, class Result, class Function>
void map_elements(const A* a, const B* b, Result* results, int64_t count, const Function function) {
  constexpr int kStretch = 64;
  int64_t done = 0;
  for (; done + kStretch <= count; done += kStretch) {
    Result some[kStretch];
    for (int i = 0; i < kStretch; ++i) some[i] = function(a[done + i], b[done + i]);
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
