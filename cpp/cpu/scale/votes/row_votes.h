// The taps of an output row of a scale whose labels vote.
#pragma once

#include "cpu/pool/selection/tally.h"
#include "plan/scale.h"

namespace pyacl::cpu {

class RowVotes {
 public:
  struct Row {
    const std::byte* elements;
    int64_t weight;
  };

  explicit RowVotes(const ScalePlan& plan) : plan_(plan) {}

  void locate(const View& input, const RowCursor& at);

  // Those that have a weight.
  const std::vector<Row>& rows() const { return rows_; }

  // The weight of the rows of a constant border, and of all.
  int64_t outside() const { return all_ - inside_; }
  int64_t all() const { return all_; }

  // The label of one output, by a tally of its taps.
  Element elect(int64_t column, int64_t channel);

 private:
  const ScalePlan& plan_;
  std::vector<Row> rows_;
  int64_t inside_ = 0, all_ = 0;  // the rows' weight, without and with the border's
  std::optional<pool::Tally> tally_;
};

}  // namespace pyacl::cpu
