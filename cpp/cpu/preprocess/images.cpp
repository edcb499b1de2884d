#include "cpu/preprocess/images.h"

#include "cpu/arrays/copy.h"
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

std::optional<View> fold_image(const Array& array, bool is_planar) {
  return is_planar ? fold(array.transposed({2, 0, 1}), {1, 2}) : fold(array, {0, 2});
}

// Such as rgba[..., :3]. What else lies in an aligned word with a pixel lies in the same page, so it can be
// scaled along.
void widen_to_words(Image& image) {
  Array words = image.pixels;
  const int64_t word = words.strides[1], item = words.item_size, step = words.strides[2];
  if (word != 4 * item || words.shape[2] < 2 || words.strides[0] % word != 0 || step % item != 0) return;
  const auto offset = int64_t(reinterpret_cast<uintptr_t>(words.data) % word);
  if (offset % item != 0 || step <= 0 || offset + (words.shape[2] - 1) * step >= word) return;
  if (image.form.has_alpha && offset + (words.shape[2] - 1) * step != word - item)
    return;  // it must stay last
  words.data -= offset;
  words.shape[2] = 4;
  words.strides[2] = item;
  image.pixels = words;
  image.form.first_channel = (offset + image.form.first_channel * step) / item;
  image.form.channel_step *= step / item;
}

Array narrowed(Array array, Range rows, Range columns) {
  array.narrow(0, rows), array.narrow(1, columns);
  return array;
}

void read_yuv(const Image& image, Range rows, Range columns, const View& target) {
  const Chroma& chroma = *image.form.chroma;
  const YuvRule rule(chroma);
  const int size = size_of(chroma.dtype());
  const bool makes_pixels = !image.form.is_planar;
  const auto shared = [](Range pixels, int shift) {
    return Range{pixels.begin >> shift, ((pixels.end - 1) >> shift) + 1};
  };
  const int64_t skipped = columns.begin & chroma.column_shift, width = columns.size() + skipped;
  const Range chroma_rows = shared(rows, chroma.row_shift),
              chroma_columns = shared(columns, chroma.column_shift);
  Array planes[] = {narrowed(image.pixels, rows, {columns.begin - skipped, columns.end}),
                    narrowed(image.u, chroma_rows, chroma_columns),
                    narrowed(image.v, chroma_rows, chroma_columns)};
  const auto &y = planes[0], &u = planes[1], &v = planes[2];

  const auto loop_for = byte_loops().yuv_loop;
  const bool is_plain = u.strides[1] == v.strides[1] && (y.strides[1] | u.strides[1]) % size == 0 &&
                        !(y.is_swapped || u.is_swapped || v.is_swapped);
  YuvLoop loop = loop_for && is_plain ? loop_for(chroma, y.strides[1] / size, u.strides[1] / size) : nullptr;
  StandIn copies[3];
  if (!is_plain || (loop_for && !loop)) {
    for (int i = 0; i < 3; ++i) {
      const Array dense = copies[i].dense(planes[i].shape, size);
      copy(dense, planes[i]);
      planes[i] = dense;
    }
    if (loop_for) loop = loop_for(chroma, 1, 1);
  }
  const auto sample_at = [size](const std::byte* place) {
    uint16_t word = uint8_t(*place);
    if (size == 2) std::memcpy(&word, place, 2);
    return word;
  };
  const auto is_followed = [](const Array& plane, int64_t row) {
    return row + 1 < plane.shape[0] && plane.strides[0] == plane.shape[1] * plane.strides[1];
  };

  for (int64_t row = 0, count; row < rows.size(); row += count) {
    const int64_t chroma_row = ((rows.begin + row) >> chroma.row_shift) - chroma_rows.begin;
    count = chroma.row_shift && (rows.begin + row) % 2 == 0 && row + 1 < rows.size() ? 2 : 1;
    const auto at = [](const Array& plane, int64_t down, int64_t across) {
      return plane.data + down * plane.strides[0] + across * plane.strides[1];
    };
    const auto from = [&](int64_t x) {
      const int64_t sample = x >> chroma.column_shift;
      const auto result = [&](int plane) {
        return makes_pixels ? target.row<uint8_t>(0, 0, row) + 3 * (x - skipped) + plane
                            : target.row<uint8_t>(plane, 0, row) + (x - skipped);
      };
      return YuvRow{
          at(y, row, x),
          at(u, chroma_row, sample),
          at(v, chroma_row, sample),
          {result(0), result(1), result(2)},
          width - x,
          {count, y.strides[0], target.row_stride},
          makes_pixels,
          is_followed(y, row + count - 1) && is_followed(u, chroma_row) && is_followed(v, chroma_row)};
    };
    for (int64_t x = skipped; x < width; ++x) {
      if (loop && x == 2 * skipped) x += loop(from(x), rule);
      if (x == width) break;
      const YuvRow pixel = from(x);
      for (int64_t line = 0; line < count; ++line) {
        const auto rgb =
            rule.rgb(sample_at(pixel.y + line * y.strides[0]), sample_at(pixel.u), sample_at(pixel.v));
        for (int plane = 0; plane < 3; ++plane) pixel.planes[plane][line * target.row_stride] = rgb[plane];
      }
    }
  }
}

}  // namespace

Image Image::of_pixels(const PreprocessPlan& plan, const Array& stored, Orientation orientation,
                       bool has_alpha) {
  Image image{{}, stored, {}, {}};
  ImageForm& form = image.form;
  Array& array = image.pixels;
  for (const int axis : {kHeight, kWidth})
    if (orientation.flips[axis]) array.flip(axis - kHeight);
  if (orientation.transposes) array = array.transposed({1, 0, 2});
  const auto differ = [](Element a, Element b) { return a.bits != b.bits; };
  if (array.shape[2] == 1) {
    form.channel_step = 0;
    if (std::adjacent_find(plan.border_value.begin(), plan.border_value.end(), differ) !=
        plan.border_value.end())
      form.channel_step = 1, array.shape[2] = int64_t(plan.border_value.size()), array.strides[2] = 0;
  }
  form.upright = {plan.input_dtype, 1, {1, array.shape[0], array.shape[1]}, array.shape[2]};
  form.has_alpha = has_alpha;

  // Floats would add up in another order, so those are gathered upright.
  const bool is_exact = array.item_size == 1 || plan.method == Method::nearest;
  const bool has_rows = array.shape[0] > 1 && array.shape[1] > 1 && array.strides[0] != 0;
  form.orientation.transposes =
      is_exact && has_rows && std::abs(array.strides[0]) < std::abs(array.strides[1]);
  if (form.orientation.transposes) array = array.transposed({1, 0, 2});
  form.orientation.flips[kWidth] = is_exact && array.shape[1] > 1 && array.strides[1] < 0;
  if (form.orientation.flips[kWidth]) array.flip(1);
  if (array.shape[2] > 1 && array.strides[2] < 0 && !has_alpha) {
    array.flip(2);
    form.first_channel = array.shape[2] - 1;
    form.channel_step = -1;
  }

  if (is_exact && !fold_image(array, false)) widen_to_words(image);
  form.held = array.shape[2];
  if (!fold_image(array, false)) {
    form.is_planar = !has_alpha && (fold_image(array, true) || array.memory_order()[2] != 2);
    form.is_gathered = !fold_image(array, form.is_planar);
  }
  return image;
}

Image Image::of_yuv(const Array& y, const Array& u, const Array& v, Chroma chroma, Orientation orientation,
                    bool as_pixels) {
  const Tensor upright{DType::u8, 1, orientation.reorder<int64_t>({1, y.shape[0], y.shape[1]}), 3};
  return {{upright, false, chroma, orientation, 3, 0, 1, !as_pixels, true}, y, u, v};
}

View Image::view() const { return *fold_image(pixels, form.is_planar); }

void Image::read(Range rows, Range columns, const View& target) const {
  if (form.chroma) return read_yuv(*this, rows, columns, target);
  const Array source = narrowed(pixels, rows, columns);
  const int64_t item = source.item_size;
  copy({target.data,
        source.item_size,
        false,
        source.shape,
        {target.row_stride, form.is_planar ? item : form.held * item,
         form.is_planar ? target.outer_stride : item}},
       source);
}

}  // namespace pyacl::cpu
