// How preprocess reads its taps; cpp/plan/picture.h has the arithmetic. Unless an image IS_PLAIN, an offset
// is a position in the upright source, y << PITCH_BITS | x.

typedef struct {
  GLOBAL const In* image;
  Index offset, channel;
  Bits border;
} Origin;

INLINE Origin moved_origin(Origin origin, Index offset) {
  origin.offset += offset;
  return origin;
}

INLINE int yuv_product(int a, int b) { return (a * b + (1 << 14)) >> 15; }

INLINE Bits from_yuv(Origin origin, Index row, Index column, const Sizes* sizes) {
  GLOBAL const In* chroma =
      origin.image + (STORED_H * STORED_W + (row >> ROW_SHIFT) * CHROMA_W + (column >> COLUMN_SHIFT));
  const int y = max((int)origin.image[row * STORED_W + column], (int)LEAST_LUMA) * 128;
  const int u = ((int)chroma[0] - 128) * 256, v = ((int)chroma[CHROMA_PLANE] - 128) * 256;
  const int of_u = origin.channel == 0 ? 0 : origin.channel == 1 ? GREEN_OF_U : BLUE_OF_U;
  const int of_v = origin.channel == 0 ? RED_OF_V : origin.channel == 1 ? GREEN_OF_V : 0;
  return clamp(((int)YUV_BIAS + yuv_product(y, LUMA) + yuv_product(u, of_u) + yuv_product(v, of_v)) >> 5, 0,
               255);
}

INLINE Bits element_at(Origin origin, const Sizes* sizes) {
  if (IS_PLAIN)
    return origin.image[origin.offset + origin.channel * CHANNEL_STRIDE +
                        (SOURCE_TOP * STORED_W + SOURCE_LEFT) * PIXEL_STRIDE];
  const Index y = SOURCE_TOP + (origin.offset >> PITCH_BITS),
              x = SOURCE_LEFT + (origin.offset & (((Index)1 << PITCH_BITS) - 1));
  Index row = TRANSPOSES ? x : y, column = TRANSPOSES ? y : x;
  if (FLIPS_H) row = STORED_H - 1 - row;
  if (FLIPS_W) column = STORED_W - 1 - column;
  if ((UnsignedIndex)row >= STORED_H || (UnsignedIndex)column >= STORED_W) return origin.border;
  if (IS_YUV) return from_yuv(origin, row, column, sizes);
  return origin.image[(row * STORED_W + column) * PIXEL_STRIDE + origin.channel * CHANNEL_STRIDE];
}

INLINE Origin alpha_of(Origin origin, const Sizes* sizes) {
  origin.channel = ALPHA_CHANNEL, origin.border = ALPHA_BORDER;
  return origin;
}

INLINE Pack load_picture(Origin origin, const Sizes* sizes) {
  Bits bits = element_at(origin, sizes);
  if (WEIGHS_ALPHA && origin.channel != ALPHA_CHANNEL)
    bits = (bits * element_at(alpha_of(origin, sizes), sizes) + 128) * 257 >> 16;
  Pack pack = {{0}};
  set_lane(&pack, 0, IN_BYTES, bits);
  return pack;
}

#define MOVED moved_origin
#define LOAD_TAPS(origin, bytes) load_picture(origin, sizes)
