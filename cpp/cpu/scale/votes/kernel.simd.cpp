// Labels that vote, a vector of outputs at a time. Each input row is first picked out once for each tap of
// the width, so that the taps of neighbouring outputs lie side by side. Blocks keeps that small. Most vectors
// have one label under each output's taps, and take it without a vote.
#include <numeric>

#include "cpu/kernels.h"
#include "cpu/scale/votes/row_votes.h"
#include "cpu/select.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// So few ballots are compared in pairs. More are counted a label a round, until a tally would be quicker.
constexpr int64_t kMostPaired = 9, kRoundsPerTally = 3;

// The plan that gives each row as its first taps, then its second ones, and so on.
ScalePlan picking_plan(const ScalePlan& plan) {
  ScalePlan picks = plan.with_passes({}, plan.input);
  picks.arithmetic = Arithmetic::nearest;
  picks.nodata.reset();
  const AxisTaps& width = plan.axes[kWidth];
  std::vector<int32_t>& first = picks.axes[kWidth].first;
  first.clear();
  for (int32_t k = 0; k < width.width; ++k) {
    for (int64_t x = 0; x < width.outputs; ++x)
      first.push_back(int32_t((int64_t{width.first[x]} + std::min(k, width.count[x] - 1)) % width.size));
  }
  picks.output.size[kWidth] = picks.axes[kWidth].outputs = int64_t(first.size());
  for (AxisTaps& taps : picks.axes) taps.count = {}, taps.weights = {};
  return picks;
}

// `Vote` is signed, and holds a label's key and any sum of weights.
template <class Label, class Vote>
class VotingKernel : public Kernel {
  using V = Vec<Vote>;
  static constexpr int64_t lanes = kLanes<Vote>;

 public:
  explicit VotingKernel(const ScalePlan& plan)
      : plan_(plan),
        picks_(picking_plan(plan)),
        width_(plan.axes[kWidth].width),
        length_(plan.output.row_length()),
        flip_(Label(unsigned_flip(plan.input.dtype) ^
                    (sizeof(Label) < sizeof(Vote) ? 0 : sign_bit(plan.input.dtype)))),
        has_border_(plan.has_constant_border()),
        weights_((width_ + 2) * length_ + lanes) {
    const AxisTaps& taps = plan.axes[kWidth];
    for (int64_t x = 0; x < taps.outputs; ++x) {
      const auto set = [&](int64_t row, double weight) {
        std::fill_n(&weights_[row * length_ + x * plan.output.inner], plan.output.inner, Vote(weight));
      };
      for (int64_t k = 0; k < width_; ++k) set(k, taps.weights[x * width_ + k]);
      set(width_, std::accumulate(&taps.weights[x * width_], &taps.weights[x * width_] + width_, 0.0)),
          set(width_ + 1, taps.outside_of(x));
    }
    units = 1;
    row_nanoseconds_ = 20 + 0.05 * double(length_ * plan.most_taps());
    unit_nanoseconds = picks_.nanoseconds() + double(plan.output.rows()) * row_nanoseconds_;
  }

  int64_t table_bytes() const override {
    return picks_.table_bytes() + int64_t(weights_.size() * sizeof(Vote));
  }

  void run(const Buffers& buffers, Range) const override {
    const HeldScratch memory(picks_.plan.output.bytes() + kVectorBytes);
    const View picked = View::dense(memory.at(0), picks_.plan.output);
    cpu::run(*picks_.kernel, {buffers.input, picked, {}});
    parallel_for(plan_.output.rows(), row_nanoseconds_, [&](Range rows) {
      RowVotes votes(plan_), tallies(plan_);
      std::vector<Ballot> ballots;
      RowCursor row(plan_.output, rows.begin);
      for (int64_t left = rows.size(); left > 0; --left, row.advance(plan_.output)) {
        votes.locate(picked, row);
        ballots.clear();
        for (const RowVotes::Row& each : votes.rows()) {
          for (int64_t k = 0; k < width_; ++k)
            ballots.push_back({reinterpret_cast<const Label*>(each.elements) + k * length_,
                               &weights_[k * length_], Vote(each.weight)});
        }
        write_row(votes, ballots, row.in<Label>(buffers.output), [&](int64_t element) {
          tallies.locate(buffers.input, row);
          return Label(tallies.elect(element / plan_.input.inner, element % plan_.input.inner).bits);
        });
      }
    });
  }

 private:
  // One tap of each output of a row.
  struct Ballot {
    const Label* labels;
    const Vote* weights;
    Vote factor;
  };

  struct Votes {
    V keys, weights;
  };

  template <class Tally>
  void write_row(const RowVotes& votes, const std::vector<Ballot>& ballots, Label* results,
                 const Tally& tally) const {
    constexpr int64_t step = kLanes<Label>;
    const Ballot* const first = ballots.data();
    const auto count = int64_t(ballots.size());
    for (int64_t begin = 0; begin < length_; begin += step) {
      const int64_t end = std::min(begin + step, length_);
      Label elected[step], differences[step];
      Vec<Label> common = count ? load(first->labels + begin) : Vec<Label>{},
                 differ = splat(Label(has_border_));
      for (int64_t i = 1; i < count; ++i) differ |= load(first[i].labels + begin) ^ common;
      store(elected, common), store(differences, differ);
      for (int64_t at = begin; any(differ != 0) && at < end; at += lanes) {
        if (!any(widened(differences + (at - begin)) != 0)) continue;
        V keys;
        const bool is_settled = elect(votes, first, count, at, keys);
        store(elected + (at - begin), convert<Label>(keys) ^ flip_);
        for (int64_t i = at; !is_settled && i < std::min(at + lanes, end); ++i) elected[i - begin] = tally(i);
      }
      end - begin == step ? store(results + begin, load(elected))
                          : void(std::copy_n(elected, end - begin, results + begin));
    }
    poll_interrupt(count * length_ / step);
  }

  static PYACL_INLINE V widened(const Label* labels) {
    if constexpr (sizeof(Label) == sizeof(Vote)) return load_as<V>(labels);
    if constexpr (sizeof(Label) < sizeof(Vote)) return load_wide<Vote>(labels);
  }

  // False if there are too many labels.
  PYACL_INLINE bool elect(const RowVotes& row, const Ballot* ballots, int64_t count, int64_t at,
                          V& elected) const {
    const V flip = splat(Vote(flip_)),
            marker = splat(Vote(Label(plan_.nodata ? plan_.nodata->input.bits : 0))) ^ flip;
    const auto of = [&](int64_t i) PYACL_INLINED -> Votes {
      if (i < count)
        return {widened(ballots[i].labels + at) ^ flip, load(ballots[i].weights + at) * ballots[i].factor};
      return {splat(Vote(Label(plan_.border_element.bits))) ^ flip,
              load(&weights_[width_ * length_ + at]) * Vote(row.outside()) +
                  load(&weights_[(width_ + 1) * length_ + at]) * Vote(row.all())};
    };
    const bool has_nodata = plan_.nodata.has_value();
    const int64_t all = count + has_border_;
    constexpr Vote kGreatest = std::numeric_limits<Vote>::max();
    V winning{};
    // A label's first ballot counts all its votes, and its later ones fewer.
    const auto in_pairs = [&](auto most) PYACL_INLINED {
      constexpr int size = decltype(most)::value;
      Votes each[size];
      PYACL_UNROLL
      for (int i = 0; i < size; ++i) each[i] = i < all ? of(i) : Votes{};
      PYACL_UNROLL
      for (int i = 0; i < size; ++i) {
        V& sum = each[i].weights;
        PYACL_UNROLL
        for (int other = i + 1; other < size; ++other)
          sum = each[other].keys == each[i].keys ? sum + each[other].weights : sum;
        if (has_nodata) sum = each[i].keys == marker ? V{} : sum;
        winning = max(winning, sum);
      }
      V least = splat(kGreatest);
      PYACL_UNROLL
      for (int i = 0; i < size; ++i) least = each[i].weights == winning ? min(least, each[i].keys) : least;
      elected = winning > 0 ? least : marker;
      return true;
    };
    if (all <= 4) return in_pairs(std::integral_constant<int, 4>{});
    if (all <= 8) return in_pairs(std::integral_constant<int, 8>{});
    if (all <= kMostPaired) return in_pairs(std::integral_constant<int, kMostPaired>{});

    // Labels come in rising order, so a tie stays with the smaller.
    elected = marker;
    V left{}, candidate = splat(kGreatest);
    for (int64_t i = 0; i < all; ++i) left += of(i).weights, candidate = min(candidate, of(i).keys);
    for (int64_t round = 0; round < kRoundsPerTally * std::min(lanes, length_ - at); ++round) {
      V sum{}, next = splat(kGreatest);
      for (int64_t i = 0; i < all; ++i) {
        const Votes each = of(i);
        sum = each.keys == candidate ? sum + each.weights : sum,
        next = each.keys > candidate ? min(next, each.keys) : next;
      }
      sum = min(sum, left);  // a lane that has run out of labels repeats its last
      left -= sum;
      if (has_nodata) sum = candidate == marker ? V{} : sum;
      elected = sum > winning ? candidate : elected;
      winning = max(winning, sum), candidate = next;
      if (!any(left > winning)) return true;
    }
    return false;
  }

  const ScalePlan& plan_;
  Wrapped<ScalePlan> picks_;
  int64_t width_, length_;
  Label flip_;  // which puts keys in the labels' order
  bool has_border_;
  std::vector<Vote> weights_;  // of a row's elements: for each tap, then of all those, then of the border
  double row_nanoseconds_;
};

}  // namespace

KernelPtr voting_scale(const ScalePlan& plan) {
  if (plan.arithmetic != Arithmetic::votes) return nullptr;
  return with_bits(plan.input.dtype, [&](auto tag) -> KernelPtr {
    using Label = typename decltype(tag)::type;
    if constexpr (sizeof(Label) <= 4) {
      if (plan.most_votes < 0x1p30) return std::make_unique<VotingKernel<Label, int32_t>>(plan);
    }
    return std::make_unique<VotingKernel<Label, int64_t>>(plan);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
