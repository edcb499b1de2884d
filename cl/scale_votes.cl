// Labels that vote, as Arithmetic::votes has it: a work-item takes an output. Each round weighs the smallest
// label not yet weighed, until too little is left to win. Most outputs have one label, and so one round.

// An output's row of an axis's table: its first tap, their count, the border's weight, and then theirs.
typedef GLOBAL const long* Row;

#define ROW(axis, output) (tables + TABLE_##axis + (output) * (WIDTH_##axis + 3))

INLINE Index tap_of(Row row, Index k, Index size) {
  const Index index = row[0] + k;
  return index < size ? index : index - size;
}

INLINE long weight_inside(Row row) {
  long sum = 0;
  for (Index k = 0; k < row[1]; ++k) sum += row[3 + k];
  return sum;
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                GLOBAL const long* restrict tables, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index channel = take(&item, INNER), x = take(&item, OUTPUTS_W), y = take(&item, OUTPUTS_H),
              z = take(&item, OUTPUTS_D);
  const Row slices = ROW(D, z), rows = ROW(H, y), columns = ROW(W, x);
  const long of_slices = weight_inside(slices), of_rows = weight_inside(rows),
             of_columns = weight_inside(columns);
  const long all = (of_slices + slices[2]) * (of_rows + rows[2]) * (of_columns + columns[2]);
  const long outside = all - of_slices * of_rows * of_columns;
  const Bits border = BORDER_BITS ^ FLIP;

  Bits elected = MARKER ^ FLIP, from = 0;
  for (long left = all, winning = 0; left > winning;) {
    const bool has_border = outside > 0 && border >= from;
    Bits least = has_border ? border : ~(Bits)0;
    long votes = has_border ? outside : 0;
    NO_UNROLL for (Index d = 0; d < slices[1]; ++d) {
      NO_UNROLL for (Index h = 0; h < rows[1]; ++h) {
        GLOBAL const In* const line =
            input + OFFSET(IN, item, tap_of(slices, d, SIZE_D), tap_of(rows, h, SIZE_H), 0, channel);
        const long of_line = slices[3 + d] * rows[3 + h];
        NO_UNROLL for (Index w = 0; w < columns[1]; ++w) {
          const Bits key = line[tap_of(columns, w, SIZE_W) * IN_W] ^ (Bits)FLIP;
          if (key >= from && key < least) least = key, votes = 0;
          if (key == least) votes += of_line * columns[3 + w];
        }
      }
    }
    if (votes > winning && !(HAS_NODATA && least == (Bits)(MARKER ^ FLIP))) elected = least, winning = votes;
    left -= votes, from = least + 1;
  }
  output[OFFSET(OUT, item, z, y, x, channel)] = elected ^ FLIP;
}
