// Majority over small windows, a vector of outputs at a time.
#include "cpu/geometry/pool/planes_as_channels.h"
#include "cpu/geometry/pool/row_taps.h"
#include "cpu/geometry/pool/whole_windows.h"
#include "cpu/vector/pool/whole_windows.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using pool::ColumnTaps;
constexpr int64_t kMostTaps = 255;  // votes are counted in the labels' own lanes

// T is signed. A key is a label, with its top bit flipped if it is unsigned, which keeps the order.
template <class T>
struct Election {
  using V = Vec<T>;
  using Unsigned = std::make_unsigned_t<T>;
  using Counts = Vec<Unsigned>;
  static constexpr T kLeast = std::numeric_limits<T>::min(), kGreatest = std::numeric_limits<T>::max();

  struct Ballot {
    V key, vote;  // a vote is -1, or 0 where the tap is left out
  };

  static PYACL_INLINE V winner(const Ballot* ballots, const Ballot* end) {
    // Most windows of a label image hold one label.
    V differences{};
    for (const Ballot* ballot = ballots + 1; ballot < end; ++ballot)
      differences |= ballot->key ^ ballots->key;
    if (!any(differences != 0)) return ballots->key;
    V elected;
    return end - ballots >= 24 && count_by_label(ballots, end, elected) ? elected
                                                                        : count_by_tap(ballots, end);
  }

  // A round counts one label in each lane, from the least up, and finds the next. It gives up on windows
  // with so many labels that counting by tap is quicker.
  static bool count_by_label(const Ballot* ballots, const Ballot* end, V& elected) {
    V candidate = splat(kGreatest);
    Counts left{}, winning{};
    for (const Ballot* ballot = ballots; ballot < end; ++ballot)
      candidate = min(candidate, ballot->key), left -= Counts(ballot->vote);
    elected = candidate;
    for (int64_t rounds = (end - ballots) / 3; rounds > 0; --rounds) {
      // Wraps the keys so that the candidate is the greatest, and the next label the least.
      const Counts turn = Unsigned(kGreatest) - Counts(candidate);
      Counts votes{};
      V next = splat(kGreatest);
#pragma GCC unroll 2
      for (const Ballot* ballot = ballots; ballot < end; ++ballot) {
        const V turned = V(Counts(ballot->key) + turn);
        votes -= Counts((turned == kGreatest) & ballot->vote);
        next = min(next, turned);
      }
      votes = min(votes, left);  // a lane that has run out of labels starts again
      elected = votes > winning ? candidate : elected;
      winning = max(winning, votes);
      left -= votes;
      if (!any(left > winning)) return true;
      candidate = V(Counts(next) - turn);
    }
    return false;
  }

  // A label's first tap counts all its votes, and its later ones fewer. Counts start from the least value,
  // as signed lanes compare quickest.
  static PYACL_INLINE V count_by_tap(const Ballot* ballots, const Ballot* end) {
    V elected{}, winning = splat(kLeast);
    for (const Ballot* ballot = ballots; ballot < end; ++ballot) {
      V votes = kLeast - ballot->vote;
      for (const Ballot* other = ballot + 1; other < end; ++other)
        votes -= (other->key == ballot->key) & other->vote;
      const auto wins = (votes > winning) | ((votes == winning) & (ballot->key < elected));
      elected = wins ? ballot->key : elected;
      winning = max(winning, votes);
    }
    return elected;
  }
};

// A unit is an output row.
template <class T>
class MajorityKernel : public Kernel {
  using V = Vec<T>;
  using Ballot = typename Election<T>::Ballot;
  static constexpr int lanes = kLanes<T>;

 public:
  explicit MajorityKernel(const PoolPlan& plan) : plan_(plan), columns_(plan, lanes, false) {
    const auto taps = double(plan.window_taps());
    units = plan.output.rows();
    unit_nanoseconds = double(plan.output.row_length()) / lanes * taps * (1 + std::min(taps / 8, 4.0)) + 20;
  }

  int64_t table_bytes() const override { return columns_.bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    int64_t offsets[kMostTaps];
    Ballot ballots[kMostTaps];
    pool::RowTaps rows{offsets};
    const V flip = splat<T>(is_signed_integer(plan_.input.dtype) ? 0 : Election<T>::kLeast);
    const int64_t length = plan_.output.row_length();
    RowCursor at(plan_.output, range.begin);
    for (int64_t left = range.size(); left > 0; --left, at.advance(plan_.output)) {
      rows.locate(plan_, buffers.input, at.depth, at.height);
      const T* image = buffers.input.row<T>(at.outer, 0, 0);
      T* results = at.in<T>(buffers.output);
      for (const ColumnTaps::Group& group : columns_.groups()) {
        for (ColumnTaps::Cursor cursor(group, lanes); !cursor.is_done();) {
          const ColumnTaps::Shift shift = cursor.next();
          Ballot* const end = collect(image + shift.input, rows, group, flip, ballots);
          const V winner =
              plan_.nodata ? present_winner(ballots, end, flip) : Election<T>::winner(ballots, end) ^ flip;
          length >= lanes ? store(results + group.output + shift.output, winner)
                          : store_partial(results, winner, length * sizeof(T));
        }
      }
      pool::requantize_picked(plan_, results, length);
    }
  }

 private:
  PYACL_INLINE V present_winner(Ballot* ballots, Ballot* end, V flip) const {
    const V marker = splat(plan_.nodata->input.template as<T>());
    V has_votes{};
    for (Ballot* ballot = ballots; ballot < end; ++ballot)
      has_votes |= ballot->vote &= ballot->key != (marker ^ flip);
    return has_votes != 0 ? Election<T>::winner(ballots, end) ^ flip : marker;
  }

  PYACL_INLINE Ballot* collect(const T* image, const pool::RowTaps& rows, const ColumnTaps::Group& group,
                               V flip, Ballot* next) const {
    const V constant = splat(plan_.border_value.as<T>());
    for (int64_t i = 0; i < columns_.count(); ++i) {
      const ColumnTaps::Tap tap = group.taps[i];
      const int32_t* offsets = group.offsets + i * lanes;
      const int32_t* columns = group.columns + i * lanes;
      V vote = splat<T>(-1), is_constant{};
      if (!tap.reads_all) {
        T kinds[lanes];
        for (int lane = 0; lane < lanes; ++lane) kinds[lane] = T(std::min(columns[lane], 0));
        vote = load(kinds) != ColumnTaps::kLeftOut, is_constant = load(kinds) == ColumnTaps::kConstant;
        if (!any(vote)) continue;
      }
      for (int64_t row = 0; row < rows.count; ++row) {
        const auto* items =
            reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(image) + rows.offsets[row]);
        prefetch(items + tap.offset, 512);
        const V labels = load_tap(items, tap, offsets, load<T>);
        *next++ = {((constant & is_constant) | (labels & ~is_constant)) ^ flip, vote};
      }
      for (int64_t row = rows.count; row < rows.divisor; ++row) *next++ = {constant ^ flip, vote};
    }
    return next;
  }

  const PoolPlan& plan_;
  ColumnTaps columns_;
};

std::unique_ptr<Kernel> configure_as_it_lies(const PoolPlan& plan) {
  return with_bits(plan.input.dtype, [&](auto tag) -> std::unique_ptr<Kernel> {
    return std::make_unique<MajorityKernel<std::make_signed_t<typename decltype(tag)::type>>>(plan);
  });
}

}  // namespace

bool majority_fits(const PoolPlan& plan) { return plan.statistic == Statistic::majority; }

std::unique_ptr<Kernel> majority_kernel(const PoolPlan& plan) {
  const int lanes = kVectorBytes / size_of(plan.input.dtype);
  const double taps = double(plan.axes[0].kernel) * double(plan.axes[1].kernel) * double(plan.axes[2].kernel);
  if (taps > kMostTaps) return pool::tallied_majority_kernel(plan);
  const std::optional<PoolPlan> together = pool::with_planes_as_channels(plan, lanes);
  if (together && ColumnTaps::fits(*together, lanes))
    return pool::planes_as_channels_kernel(plan, *together, configure_as_it_lies);
  return ColumnTaps::fits(plan, lanes) ? configure_as_it_lies(plan) : pool::tallied_majority_kernel(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
