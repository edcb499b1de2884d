// Majority over small windows: each tap is compared with the later ones, a vector of outputs at a time.
#include "cpu/geometry/pool/row_taps.h"
#include "cpu/vector/pool/whole_windows.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using pool::ColumnTaps;
constexpr int64_t kMostTaps = 127;  // votes are counted in the labels' own lanes

// T is signed; unsigned labels have their top bit flipped, which keeps their order.
template <class T>
class MajorityKernel : public Kernel {
  using V = Vec<T>;
  static constexpr int lanes = kLanes<T>;

  struct Ballot {
    V label, vote;  // a vote is -1, or 0 where the tap is left out
  };

 public:
  explicit MajorityKernel(const PoolPlan& plan) : plan_(plan), columns_(plan, lanes, false) {
    const auto taps = double(plan.window_taps());
    units = plan.output.rows();
    unit_nanoseconds = double(plan.output.row_length()) / lanes * taps * (1 + taps / 8) + 20;
  }

  int64_t table_bytes() const override { return columns_.bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    int64_t offsets[kMostTaps];
    pool::RowTaps rows{offsets};
    const V flip = splat<T>(is_signed_integer(plan_.input.dtype) ? 0 : std::numeric_limits<T>::min());
    const int64_t length = plan_.output.row_length();
    RowCursor at(plan_.output, range.begin);
    for (int64_t left = range.size(); left > 0; --left, at.advance(plan_.output)) {
      rows.locate(plan_, buffers.input, at.depth, at.height);
      const std::byte* image = buffers.input.row<std::byte>(at.outer, 0, 0);
      T* results = at.in<T>(buffers.output);
      for (const ColumnTaps::Group& group : columns_.groups()) {
        for (int64_t next = 0; next < group.length; next += lanes) {
          const int64_t shift = std::min(next, group.length - lanes);
          Ballot ballots[kMostTaps];
          const V winner =
              elect(ballots, collect(image + shift * group.step * sizeof(T), rows, group, ballots), flip);
          length >= lanes ? store(results + group.output + shift, winner)
                          : store_partial(results, winner, length * sizeof(T));
        }
      }
    }
  }

 private:
  PYACL_INLINE Ballot* collect(const std::byte* image, const pool::RowTaps& rows,
                               const ColumnTaps::Group& group, Ballot* next) const {
    const V constant = splat(plan_.border_value.as<T>());
    for (int64_t i = 0; i < columns_.count(); ++i) {
      const ColumnTaps::Tap tap = group.taps[i];
      const int32_t* offsets = group.offsets + i * lanes;
      const int32_t* columns = group.columns + i * lanes;
      V vote = splat<T>(-1), is_constant{};
      for (int lane = 0; tap.kind == ColumnTaps::Kind::scattered && lane < lanes; ++lane) {
        vote[lane] = -T(columns[lane] != ColumnTaps::kLeftOut);
        is_constant[lane] = -T(columns[lane] == ColumnTaps::kConstant);
      }
      for (int64_t row = 0; row < rows.count; ++row) {
        const V labels =
            load_tap(reinterpret_cast<const T*>(image + rows.offsets[row]), tap, offsets, load<T>);
        *next++ = {(constant & is_constant) | (labels & ~is_constant), vote};
      }
      for (int64_t row = rows.count; row < rows.divisor; ++row) *next++ = {constant, vote};
    }
    return next;
  }

  static PYACL_INLINE V elect(const Ballot* ballots, const Ballot* end, V flip) {
    // Most windows of a label image hold one label.
    V differences{};
    for (const Ballot* ballot = ballots + 1; ballot < end; ++ballot)
      differences |= ballot->label ^ ballots->label;
    if (!any(differences != 0)) return ballots->label;

    // A label's first tap counts all its votes, and its later ones fewer.
    V winner{}, winning{};
    for (const Ballot* ballot = ballots; ballot < end; ++ballot) {
      V votes = -ballot->vote;
      for (const Ballot* other = ballot + 1; other < end; ++other)
        votes -= (other->label == ballot->label) & other->vote;
      const V key = ballot->label ^ flip;
      const auto wins = votes - (key < winner) > winning;
      winner = wins ? key : winner;
      winning = max(winning, votes);
    }
    return winner ^ flip;
  }

  const PoolPlan& plan_;
  ColumnTaps columns_;
};

}  // namespace

bool majority_fits(const PoolPlan& plan) {
  const double taps = double(plan.axes[0].kernel) * double(plan.axes[1].kernel) * double(plan.axes[2].kernel);
  return plan.statistic == Statistic::majority && !plan.requant.changes_values() && taps < kMostTaps &&
         ColumnTaps::fits(plan, kVectorBytes / size_of(plan.input.dtype));
}

std::unique_ptr<Kernel> majority_kernel(const PoolPlan& plan) {
  return with_bits(plan.input.dtype, [&](auto tag) -> std::unique_ptr<Kernel> {
    return std::make_unique<MajorityKernel<std::make_signed_t<typename decltype(tag)::type>>>(plan);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
