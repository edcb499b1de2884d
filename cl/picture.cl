// Where preprocess reads and writes; cpp/plan/picture.h has the arithmetic. A work-item takes the LANES
// channels of a pixel. With one lane, each channel of the result is a plane of its own.

#if PICKS
typedef Bits Value;
#define decode(bits, sizes) (bits)
#define encode(value, sizes) (value)
#endif

#if SAMPLE_BYTES == 2
typedef ushort Sample;
#else
typedef In Sample;
#endif

// As in cpp/gpu/recipes/preprocess.cpp. There is one for each channel of the result.
typedef struct {
  uint source;
  float mean, std;
  uint margin[2];  // as the result stores it
} Channel;

// Unless images are PLAIN, an offset is a position in the crop, y << PITCH_BITS | x.
#define PITCH_BITS (LONG_INDEX ? 32 : 16)

typedef struct {
  GLOBAL const Sample* samples;
  Index offset;
  GLOBAL const Image* image;
  GLOBAL const uint* borders;  // two words for each channel
  Index channel;               // of the first lane
} Input;

INLINE Input moved(Input input, Index offset) {
  if (PLAIN) input.samples += offset;
  if (!PLAIN) input.offset += offset;
  return input;
}

INLINE Index input_stride(Input input, int axis, const Sizes* sizes) {
  if (!PLAIN) return axis == ROW ? (Index)1 << PITCH_BITS : 1;
  return axis == ROW ? input.image->planes[0].row : input.image->planes[0].pixel;
}

INLINE Index input_offset(Input input, Spot spot, Index* z, const Sizes* sizes) {
  return spot.at[ROW] * input_stride(input, ROW, sizes) + spot.at[PIXEL] * input_stride(input, PIXEL, sizes) +
         spot.at[CHANNEL];
}

INLINE int yuv_product(int a, int b) { return (a * b + (1 << 14)) >> 15; }

// Shifted up to fill 16 bits.
INLINE int filled_sample(Input input, int plane, Index y, Index x) {
  GLOBAL const Image* image = input.image;
  const long start = image->planes[plane].origin - image->planes[0].origin;
  const int sample =
      input.samples[start + (y * (Index)image->planes[plane].row + x * (Index)image->planes[plane].pixel)];
  return SAMPLE_BYTES == 1 ? sample << 8 : min(sample, 0xffff >> image->spare_bits) << image->spare_bits;
}

INLINE Bits from_yuv(Input input, Index y, Index x, Index channel) {
  GLOBAL const Image* image = input.image;
  const Index row = (y + image->chroma_lead[0]) >> image->chroma_shift[0],
              column = (x + image->chroma_lead[1]) >> image->chroma_shift[1];
  const int grey = image->bias +
                   yuv_product(max(filled_sample(input, 0, y, x) >> 1, image->least_luma * 128), image->luma);
  const int u = filled_sample(input, 1, row, column) - 0x8000,
            v = filled_sample(input, 2, row, column) - 0x8000;
  const int colour = channel == 0   ? yuv_product(v, image->red_of_v)
                     : channel == 1 ? yuv_product(u, image->green_of_u) + yuv_product(v, image->green_of_v)
                                    : yuv_product(u, image->blue_of_u);
  return clamp((grey + colour) >> 5, 0, 255);
}

INLINE Bits element_at(Input input, Index channel) {
  GLOBAL const Image* image = input.image;
  if (PLAIN) return input.samples[channel * (Index)image->channel_step];
  const Index y = image->crop[0] + (input.offset >> PITCH_BITS),
              x = image->crop[1] + (input.offset & (((Index)1 << PITCH_BITS) - 1));
  // What lies outside reads the nearest pixel first, so that no load waits for a branch.
  const Index row = clamp(y, (Index)0, (Index)image->size[0] - 1),
              column = clamp(x, (Index)0, (Index)image->size[1] - 1);
  const Bits bits =
      IS_YUV ? from_yuv(input, row, column, channel)
             : input.samples[row * (Index)image->planes[0].row + column * (Index)image->planes[0].pixel +
                             channel * (Index)image->channel_step];
  return !HAS_BORDER || (row == y && column == x)
             ? bits
             : upsample(input.borders[2 * channel + 1], input.borders[2 * channel]);
}

INLINE Pack read_pack(Input from, int lanes, int pack) {
  return load_unaligned(from.samples + from.channel * (Index)from.image->channel_step, lanes * IN_BYTES,
                        pack * IN_BYTES);
}

// A `pack` of 0 reads a pixel. Any other reads elements that follow each other in a row.
INLINE void read_lanes(Value* values, Input from, int lanes, int pack, const Sizes* sizes) {
  if (pack) {
    const Pack loaded = read_pack(from, lanes, pack);
    FOR_EACH (lane, lanes, MOST_LANES) values[lane] = decode(lane_of(loaded, lane, IN_BYTES), sizes);
    return;
  }
  FOR_EACH (lane, lanes, MOST_LANES) {
    const Bits bits = element_at(from, from.channel + lane);
    const bool is_colour = WEIGHS_ALPHA && lane < LANES - 1;
    values[lane] = decode(is_colour ? (bits * element_at(from, LANES - 1) + 128) * 257 >> 16 : bits, sizes);
  }
}

typedef struct {
  GLOBAL Out* canvas;  // at the first of those channels
  GLOBAL const Image* image;
  GLOBAL const Channel* channels;
} Output;

INLINE Bits normalised(Bits bits, Channel channel, const Sizes* sizes) {
  if (KEEPS_INTEGERS) return saturated(bits, IN_BYTES, IN_KIND, OUT_BYTES, OUT_KIND);
  const float value = to_real(bits, IN_BYTES, IN_KIND);
  const float result = exact_quotient(value * as_float((uint)RESCALE) - channel.mean, channel.std);
  if (OUT_KIND > SIGNED || OUT_BYTES > 2) return to_bits(result, OUT_BYTES, OUT_KIND, HALF_EVEN);
  return quantize(result, as_float((uint)SCALE_MANTISSA), SCALE_EXPONENT, ZERO_POINT, HALF_EVEN, OUT_BYTES,
                  OUT_KIND);
}

INLINE GLOBAL Out* canvas_at(Output output, Index y, Index x, Index channel) {
  GLOBAL const Image* image = output.image;
  return output.canvas + (y * (Index)image->target.row + x * (Index)image->target.pixel +
                          channel * (Index)image->target_channel_step);
}

// `spot` is a pixel of the scaled image.
INLINE void write_lanes(Output output, Spot spot, const Value* values, int lanes, int pack,
                        const Sizes* sizes) {
  const Index y = spot.at[ROW] + output.image->place[0], x = spot.at[PIXEL] + output.image->place[1];
  const int sources[] = SOURCES;
  UNROLL for (int i = 0; i < WRITTEN; ++i) {
    Bits bits = encode(values[sources[i]], sizes);
    const Bits alpha = encode(values[LANES - 1], sizes);
    if (WEIGHS_ALPHA && sources[i] < LANES - 1 && alpha != 0) bits = min(255 * bits / alpha, (Bits)255);
    *canvas_at(output, y, x, i) = normalised(bits, output.channels[i], sizes);
  }
}
