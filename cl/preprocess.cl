// Preprocess, as cpp/plan/preprocess.h defines it: a work-item scales, normalises and stores one element
// of the canvas.

// The places of this launch's first image in its array and in the batch.
#define FIRST_INPUT sizes->at[0]
#define FIRST_OUTPUT sizes->at[1]

typedef struct {
  uint source;
  float mean, std;
  uint margin[2], border[2];  // as the result stores it, and as the input does
} Channel;

INLINE Bits scaled_element(Origin source, Index y, Index x, Tables tables, const Sizes* sizes) {
  const Index z = 0;
  if (!PICKS) return lane_of(sample(source, 1, z, y, x, tables, sizes), 0, IN_BYTES);
  source.offset = first_tap(PASS(0), tables, COORDINATE(0)) * STRIDE_0 +
                  first_tap(PASS(1), tables, COORDINATE(1)) * STRIDE_1 +
                  first_tap(PASS(2), tables, COORDINATE(2)) * STRIDE_2;
  return lane_of(load_picture(source, sizes), 0, IN_BYTES);
}

INLINE Bits normalise(Bits bits, Channel channel, const Sizes* sizes) {
  if (KEEPS_INTEGERS) return saturated(bits, IN_BYTES, IN_KIND, OUT_BYTES, OUT_KIND);
  const float value = to_real(bits, IN_BYTES, IN_KIND);
  const float result = exact_quotient(value * as_float((uint)RESCALE) - channel.mean, channel.std);
  if (OUT_KIND > SIGNED || OUT_BYTES > 2) return to_bits(result, OUT_BYTES, OUT_KIND, HALF_EVEN);
  return quantize(result, as_float((uint)SCALE_MANTISSA), SCALE_EXPONENT, ZERO_POINT, HALF_EVEN, OUT_BYTES,
                  OUT_KIND);
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Tables tables, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  Index image = item;
  const Index inner = take(&image, CANVAS_INNER);
  const Index x = take(&image, CANVAS_W) - LEFT, y = take(&image, CANVAS_H) - TOP;
  const Channel channel = ((GLOBAL const Channel*)(tables + CHANNELS))[take(&image, CANVAS_OUTER) + inner];
  Bits bits = upsample(channel.margin[1], channel.margin[0]);
  if (is_inside(y, OUTPUTS_H) && is_inside(x, OUTPUTS_W)) {
    const Origin source = {input + (FIRST_INPUT + image) * IMAGE_STRIDE, 0, channel.source,
                           upsample(channel.border[1], channel.border[0])};
    bits = scaled_element(source, y, x, tables, sizes);
#if WEIGHS_ALPHA
    const Bits alpha =
        channel.source == ALPHA_CHANNEL ? 0 : scaled_element(alpha_of(source, sizes), y, x, tables, sizes);
    if (alpha != 0) bits = min(255 * bits / alpha, (Bits)255);
#endif
    bits = normalise(bits, channel, sizes);
  }
  output[FIRST_OUTPUT * CANVAS_OUTER * CANVAS_H * CANVAS_W * CANVAS_INNER + item] = bits;
}
