// The kernel of pool_tiles.cl for STAGED rows. A band is one row of tiles, and a work-group takes BANDS
// of them, across planes too. Their input and their output are each one run of memory, which moves
// between global and local memory in aligned packs, whatever the length of a row.

#define PACK_LANES (PACK_BYTES / IN_BYTES)
#define ELEMENTS (OUTER * SIZE_H * ROW_LENGTH)
#define BAND_ITEMS (TILES_W * (INNER / LANES))

// The first element of the row that lies `tap` rows below a band's first tap, or of the nearest row.
INLINE Index input_row_start(Index band, Index tap) {
  const Index row = take(&band, TILES_H) * TILE_H * STRIDE_H - BEFORE_H + tap;
  return (band * SIZE_H + clamp(row, (Index)0, (Index)SIZE_H - 1)) * ROW_LENGTH;
}

INLINE Index output_start(Index band) {
  const Index row = take(&band, TILES_H) * TILE_H;
  return (band * OUTPUTS_H + row) * OUTPUTS_W * INNER;
}

KERNEL WHOLE_GROUP void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                            GLOBAL Position* restrict indices, Sizes given) {
  const Sizes* const sizes = &given;
  SHARED uint4 source[INPUT_PACKS], results[OUTPUT_PACKS];
  const int member = get_local_id(0);
  const Index first_band = GROUP_ID * BANDS, end_band = LEAST(first_band + BANDS, OUTER * TILES_H);

  const Index first_pack = input_row_start(first_band, 0) / PACK_LANES;
  const Index last_pack =
      (input_row_start(end_band - 1, (SPAN_H - 1) * DILATION_H) + ROW_LENGTH - 1) / PACK_LANES;
  Pack loaded[CEIL_DIV(INPUT_PACKS, GROUP)];
  UNROLL for (int i = 0; i < CEIL_DIV(INPUT_PACKS, GROUP); ++i) {
    const Index first = min(first_pack + i * GROUP + member, last_pack) * PACK_LANES;
    loaded[i] = ELEMENTS % PACK_LANES ? load_within(input, first, PACK_LANES, ELEMENTS)
                                      : load_global(input + first, PACK_BYTES);
  }
  UNROLL for (int i = 0; i < CEIL_DIV(INPUT_PACKS, GROUP); ++i) {
    if (i < INPUT_PACKS / GROUP || i * GROUP + member < INPUT_PACKS)
      store_local(&source[i * GROUP + member], PACK_BYTES, loaded[i]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const Index begin = output_start(first_band), end = output_start(end_band),
              origin = begin - begin % PACK_LANES;
  for (Index item = first_band * BAND_ITEMS + member; item < end_band * BAND_ITEMS; item += GROUP) {
    pool_tile(item, (LOCAL const In*)source, first_pack * PACK_LANES, (LOCAL Out*)results, origin, indices,
              sizes);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // The packs at either end are shared with other work-groups, so those go element by element.
  const Index whole_begin = LEAST(CEIL_DIV(begin, PACK_LANES) * PACK_LANES, end);
  const Index whole_end = GREATEST(end - end % PACK_LANES, whole_begin);
  for (Index at = whole_begin + member * PACK_LANES; at < whole_end; at += GROUP * PACK_LANES) {
    *(GLOBAL uint4*)(output + at) = results[(at - origin) / PACK_LANES];
  }
  for (int i = member; i < 2 * PACK_LANES; i += GROUP) {
    const Index at = i < PACK_LANES ? begin + i : whole_end + i - PACK_LANES;
    if (at < (i < PACK_LANES ? whole_begin : end)) output[at] = ((LOCAL const Out*)results)[at - origin];
  }
}
