#include "cpu/geometry/elementwise.h"

#include "cpu/geometry/row_pieces.h"

namespace pyacl::cpu {
namespace {

class ElementwiseKernel : public Kernel {
 public:
  ElementwiseKernel(const ElementwisePlan& plan, ElementwiseRun run, double element_nanoseconds)
      : plan_(plan), run_(run), pieces_(plan.output, plan.output.row_length(), 4096) {
    units = pieces_.units();
    unit_nanoseconds = pieces_.mean_length() * element_nanoseconds + 5;
  }

  void run(const Buffers& buffers, Range range) const override {
    const int input_size = size_of(plan_.input.dtype), output_size = size_of(plan_.output.dtype);
    pieces_.for_each(range, [&](const RowCursor& row, Range elements) {
      run_(plan_, row.in<std::byte>(buffers.input) + elements.begin * input_size,
           row.in<std::byte>(buffers.output) + elements.begin * output_size, elements.size());
    });
  }

 private:
  const ElementwisePlan& plan_;
  ElementwiseRun run_;
  RowPieces pieces_;
};

}  // namespace

std::unique_ptr<Kernel> elementwise_kernel(const ElementwisePlan& plan, ElementwiseRun run,
                                           double element_nanoseconds) {
  return std::make_unique<ElementwiseKernel>(plan, run, element_nanoseconds);
}

}  // namespace pyacl::cpu
