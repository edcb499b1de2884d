// Where a launch of `scale` reads and writes: the call's arrays, or scratch between passes. The host may
// exchange the depth and the height, so that either is the axis of rows.

#if READS_HELD
typedef Held Source;
#else
typedef In Source;
#endif
#if WRITES_HELD
typedef Held Target;
#else
typedef Out Target;
#endif

typedef GLOBAL const Source* Input;
typedef GLOBAL Target* Output;

INLINE Input moved(Input input, Index offset) { return input + offset; }

INLINE Pack read_pack(Input from, int lanes, int pack) {
  return load_unaligned(from, lanes * IN_BYTES, pack * IN_BYTES);
}

INLINE void read_lanes(Value* values, Input from, int lanes, int pack, const Sizes* sizes) {
#if READS_HELD
  load_held_global(values, from, lanes, pack, 0);
#else
  const bool is_pack = (lanes & (lanes - 1)) == 0;
  const Pack loaded = read_pack(from, is_pack ? lanes : 1, pack);
  FOR_EACH (lane, lanes, MOST_LANES)
    values[lane] = decode(is_pack ? lane_of(loaded, lane, IN_BYTES) : from[lane], sizes);
#endif
}

// Each outer element has SLICES slices. A slice's place on the depth is left to pass 0, which is given it.
INLINE Index input_offset(Input input, Spot spot, Index* z, const Sizes* sizes) {
  *z = take(&spot.at[SLICE], SLICES);
  return OFFSET(IN, spot.at[SLICE], IS_IDENTITY_0 ? *z : 0, spot.at[ROW], spot.at[PIXEL], spot.at[CHANNEL]);
}

INLINE Index input_stride(Input input, int axis, const Sizes* sizes) {
  return axis == SLICE ? IN_D : axis == ROW ? IN_H : IN_W;
}

INLINE void write_lanes(Output output, Spot spot, const Value* values, int lanes, int pack,
                        const Sizes* sizes) {
  const Index z = take(&spot.at[SLICE], SLICES);
  output += OFFSET(OUT, spot.at[SLICE], z, spot.at[ROW], spot.at[PIXEL], spot.at[CHANNEL]);
#if WRITES_HELD
  store_held_global(output, values, lanes, pack);
#else
  pack = LEAST(pack, PACK_BYTES / OUT_BYTES);
  Pack stored = {{0}};
  FOR_EACH (i, lanes, MOST_LANES) {
    if (i % pack == 0) stored = MAKE(Pack){{0}};
    set_lane(&stored, i % pack, OUT_BYTES, encode(values[i], sizes));
    if ((i + 1) % pack == 0) store_global(output + i + 1 - pack, pack * OUT_BYTES, stored);
  }
#endif
}
