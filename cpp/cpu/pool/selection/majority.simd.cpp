// Majority over small windows, a vector of outputs at a time.
#include "cpu/kernels.h"
#include "cpu/pool/reductions/requantize.h"
#include "cpu/pool/row_taps.h"
#include "cpu/pool/selection/load_tap.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using pool::ColumnTaps;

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

  // The same for ballots that all count, few enough to stay in registers.
  template <int Count>
  static PYACL_INLINE V winner_of(const V (&keys)[Count]) {
    V differences{};
    PYACL_UNROLL
    for (const V& key : keys) differences |= key ^ keys[0];
    if (!any(differences != 0)) return keys[0];
    V elected = keys[Count - 1], winning{};
    PYACL_UNROLL
    for (int i = Count - 2; i >= 0; --i) {
      V votes{};
      PYACL_UNROLL
      for (int other = i + 1; other < Count; ++other) votes -= keys[other] == keys[i];
      elected = votes - (keys[i] < elected) > winning ? keys[i] : elected;
      winning = max(winning, votes);
    }
    return elected;
  }

  // A round counts one label in each lane, from the least up, and finds the next. It gives up on windows
  // with so many labels that counting by tap is quicker.
  static bool count_by_label(const Ballot* ballots, const Ballot* end, V& elected) {
    V candidate = splat(kGreatest);
    Counts left{}, winning{};
    for (const Ballot* ballot = ballots; ballot < end; ++ballot) {
      candidate = min(candidate, ballot->key);
      left -= Counts(ballot->vote);
    }
    elected = candidate;
    for (int64_t rounds = (end - ballots) / 3; rounds > 0; --rounds) {
      // Wraps the keys so that the candidate is the greatest, and the next label the least.
      const Counts rotation = Unsigned(kGreatest) - Counts(candidate);
      Counts votes{};
      V next = splat(kGreatest);
#pragma GCC unroll 2
      for (const Ballot* ballot = ballots; ballot < end; ++ballot) {
        const V rotated = V(Counts(ballot->key) + rotation);
        votes -= Counts((rotated == kGreatest) & ballot->vote);
        next = min(next, rotated);
      }
      votes = min(votes, left);  // a lane that has run out of labels starts again
      elected = votes > winning ? candidate : elected;
      winning = max(winning, votes);
      left -= votes;
      if (!any(left > winning)) return true;
      candidate = V(Counts(next) - rotation);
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
  explicit MajorityKernel(const PoolPlan& plan) : plan_(plan), columns_(plan, lanes, sizeof(T), false) {
    const auto taps = double(plan.window_taps());
    units = plan.output.rows();
    unit_nanoseconds = double(plan.output.row_length()) / lanes * taps * (1 + std::min(taps / 8, 4.0)) + 20;
  }

  int64_t table_bytes() const override { return columns_.bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    int64_t offsets[kMostVotes];
    Ballot ballots[kMostVotes];
    pool::RowTaps rows{offsets};
    const V flip = splat<T>(is_signed_integer(plan_.input.dtype) ? 0 : Election<T>::kLeast);
    const int64_t length = plan_.output.row_length();
    RowCursor at(plan_.output, range.begin);
    for (int64_t left = range.size(); left > 0; --left, at.advance(plan_.output)) {
      rows.locate(plan_, buffers.input, at.depth, at.height);
      const T* image = buffers.input.row<T>(at.outer, 0, 0);
      T* results = at.in<T>(buffers.output);
      const int64_t done = elect_blocks(image, rows, flip, results);
      for (const ColumnTaps::Group& group : columns_.groups()) {
        for (ColumnTaps::Cursor cursor(group, lanes); done < length && !cursor.is_done();) {
          const ColumnTaps::Shift shift = cursor.next();
          if (group.output + shift.output + lanes <= done) continue;
          Ballot* const end = collect(image + shift.input, rows, group, flip, ballots);
          const V winner =
              plan_.nodata ? valid_winner(ballots, end, flip) : Election<T>::winner(ballots, end) ^ flip;
          length >= lanes ? store(results + group.output + shift.output, winner)
                          : store_partial(results, winner, length * sizeof(T));
        }
      }
      requantize_picked(plan_, results, length);
    }
  }

 private:
  // The windows of pyramids: 4 or 8 taps, in single columns or in pairs. Returns how many results it wrote.
  int64_t elect_blocks(const T* image, const pool::RowTaps& rows, V flip, T* results) const {
    const WindowAxis& axis = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, length = axis.interior().size() * inner,
                  taps = rows.count * axis.kernel;
    const bool fits = !plan_.nodata && rows.count == rows.divisor && (taps == 4 || taps == 8) &&
                      length >= lanes && axis.before == 0 && axis.stride == axis.kernel &&
                      axis.dilation == 1 && (axis.kernel == 1 || (axis.kernel == 2 && inner == 1));
    if (!fits) return 0;
    const auto loop = axis.kernel == 1 ? (taps == 4 ? elect_row<4, 1> : elect_row<8, 1>)
                                       : (taps == 4 ? elect_row<2, 2> : elect_row<4, 2>);
    loop(image, rows.offsets, flip, results, length);
    return length;
  }

  template <int Rows, int Width>
  static void elect_row(const T* image, const int64_t* offsets, V flip, T* results, int64_t length) {
    const T* rows[Rows];
    for (int row = 0; row < Rows; ++row) rows[row] = moved_by(image, offsets[row]);
    for (int64_t next = 0; next < length; next += lanes) {
      const int64_t x = std::min(next, length - lanes);
      V keys[Rows * Width];
      PYACL_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const T* const items = rows[row] + x * Width;
        prefetch_span<Width * sizeof(V)>(items, tuning::kPrefetchFar);
        if constexpr (Width == 1) {
          keys[row] = load(items) ^ flip;
        } else {
          const V low = load(items) ^ flip, high = load(items + lanes) ^ flip;
          keys[2 * row] = every_second<0>(low, high);
          keys[2 * row + 1] = every_second<1>(low, high);
        }
      }
      store(results + x, Election<T>::winner_of(keys) ^ flip);
    }
  }

  PYACL_INLINE V valid_winner(Ballot* ballots, Ballot* end, V flip) const {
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
        vote = load(kinds) != ColumnTaps::kLeftOut;
        is_constant = load(kinds) == ColumnTaps::kConstant;
        if (!any(vote)) continue;
      }
      for (int64_t row = 0; row < rows.count; ++row) {
        const auto* items =
            reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(image) + rows.offsets[row]);
        prefetch(items + offsets[0], tuning::kPrefetchNear / 2);
        const V labels = load_tap(items, tap, offsets, group.steps, load<T>);
        *next++ = {((constant & is_constant) | (labels & ~is_constant)) ^ flip, vote};
      }
      for (int64_t row = rows.count; row < rows.divisor; ++row) *next++ = {constant ^ flip, vote};
    }
    return next;
  }

  const PoolPlan& plan_;
  ColumnTaps columns_;
};

}  // namespace

KernelPtr vector_majority(const PoolPlan& plan) {
  if (!takes_small_majority(plan) || !ColumnTaps::fits(plan, kVectorBytes / size_of(plan.input.dtype)))
    return nullptr;
  return with_bits(plan.input.dtype, [&](auto tag) -> KernelPtr {
    return std::make_unique<MajorityKernel<std::make_signed_t<typename decltype(tag)::type>>>(plan);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
