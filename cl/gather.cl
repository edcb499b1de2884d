// Pad and nearest: every output is one element of the input, or the border's value. An adjoint that WEIGHS
// multiplies each by one weight.
//
// A work-item writes one pack of LANES elements in each of REPEATS bands, and reads it in runs of RUN
// channels. A band is the fewest rows that hold whole packs, so rows of any length get aligned stores,
// and the columns that a work-item looks up serve all its bands. Two rows of 6, in packs of 4:
//
//   | 0 0 0 0 1 1 | 1 1 2 2 2 2 |      the work-item that writes each element

#define ROW_LENGTH (OUTPUTS_W * INNER)
#define ROWS (OUTER * OUTPUTS_D * OUTPUTS_H)
#define RUNS (LANES / RUN)

#if PADS
#define SOURCE_OF(axis, output) source_index((output) - BEFORE_##axis, SIZE_##axis)
#else
// An axis that IS_RULED has no table. Its sources follow a PlainRule, or else the Polyphase of
// cpp/plan/scale/polyphase.h.
INLINE Index ruled_source(Index output, Index size, GLOBAL const int* tables, const Sizes* sizes) {
#if FOLLOWS_RULE
  const long pick = signal_pick((long)FIRST_OUTPUT + output, tables, sizes);
  return source_index(clamp(pick, (long)FIRST_PICK, (long)LAST_PICK), size);
#else
  return source_index(FIRST_PICK + (Index)((FIRST_PHASE + output * STEP) / PERIOD), size);
#endif
}

#define SOURCE_OF(axis, output)                                         \
  (IS_KEPT_##axis    ? (output)                                         \
   : IS_RULED_##axis ? ruled_source(output, SIZE_##axis, tables, sizes) \
                     : tables[FIRST_##axis + (output)])
#endif

// Where a row or a run starts in the input.
typedef struct {
  Index offset;
  bool inside;
} Start;

INLINE Start row_start(Index row, GLOBAL const int* tables, const Sizes* sizes) {
  Index middle = MIDDLE_AXIS == 2 ? take(&row, MIDDLE) : 0;
  const Index y = take(&row, OUTPUTS_H);
  if (MIDDLE_AXIS == 1) middle = take(&row, MIDDLE);
  const Index z = take(&row, OUTPUTS_D), outer = MIDDLE_AXIS ? row * MIDDLE + middle : row;
  const Index h = SOURCE_OF(H, y), d = SOURCE_OF(D, z);
  const bool inside = !HAS_BORDER || (is_inside(h, SIZE_H) && is_inside(d, SIZE_D));
  return MAKE(Start){inside ? OFFSET(IN, outer, d, h, 0, 0) : IN_ORIGIN, inside};
}

INLINE Start run_start(Index element, GLOBAL const int* tables, const Sizes* sizes) {
  const Index channel = take(&element, INNER), w = SOURCE_OF(W, element);
  const bool inside = !HAS_BORDER || is_inside(w, SIZE_W);
  return MAKE(Start){inside ? w * IN_W + channel * IN_C : 0, inside};
}

INLINE Bits result_of(Bits bits, const Sizes* sizes) {
#if WEIGHS
  return to_float_bits(to_real(bits, IN_BYTES, IN_KIND) * real_constant(WEIGHT), IN_BYTES, IN_KIND);
#elif !CASTS
  return STORE_PICKED(bits, HALF_EVEN);
#else
  const Bits result = cast(bits, IN_BYTES, IN_KIND, OUT_BYTES, OUT_KIND, false);
#if HAS_NODATA
  return IS_MISSING(bits) ? (Bits)OUTPUT_NODATA : AVOIDED(result, to_real(bits, IN_BYTES, IN_KIND));
#else
  return result;
#endif
#endif
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                GLOBAL const int* restrict tables, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  Index row_in_band = take(&item, BAND_ROWS * ROW_LENGTH / LANES) * LANES;
  const Index start = take(&row_in_band, ROW_LENGTH);

  Start runs[RUNS];
  bool in_next_row[RUNS];
  UNROLL for (int r = 0; r < RUNS; ++r) {
    in_next_row[r] = BAND_ROWS > 1 && start + r * RUN >= ROW_LENGTH;
    runs[r] = run_start(start + r * RUN - (in_next_row[r] ? ROW_LENGTH : 0), tables, sizes);
  }

  // Rows past the end read the last one, so that all loads are in flight before the first store.
  const Index first_row = item * REPEATS * BAND_ROWS + row_in_band;
  Pack results[REPEATS] = {{{0}}};
  UNROLL for (int band = 0; band < REPEATS; ++band) {
    const Index row = first_row + band * BAND_ROWS;
    const Start here = row_start(LEAST(row, ROWS - 1), tables, sizes);
    const Start next = BAND_ROWS > 1 ? row_start(LEAST(row + 1, ROWS - 1), tables, sizes) : here;
    UNROLL for (int r = 0; r < RUNS; ++r) {
      const Index offset = (in_next_row[r] ? next.offset : here.offset) + runs[r].offset;
      const bool inside = (in_next_row[r] ? next.inside : here.inside) && runs[r].inside;
      const Pack pack =
          either(inside, load_input(input + offset, RUN * IN_BYTES), splat(BORDER_BITS, IN_BYTES));
      if (RUNS == 1 && !REQUANTIZES && !WEIGHS && !CASTS) {
        results[band] = pack;
        continue;
      }
      UNROLL for (int lane = 0; lane < RUN; ++lane) {
        set_lane(&results[band], r * RUN + lane, OUT_BYTES, result_of(lane_of(pack, lane, IN_BYTES), sizes));
      }
    }
  }
  UNROLL for (int band = 0; band < REPEATS; ++band) {
    const Index row = first_row + band * BAND_ROWS;
    if (BAND_ROWS == 1 && row < ROWS)
      store_global(output + (row * ROW_LENGTH + start), LANES * OUT_BYTES, results[band]);
    if (BAND_ROWS > 1)
      store_within(output, row * ROW_LENGTH + start, LANES, ROWS * ROW_LENGTH, results[band]);
  }
}
