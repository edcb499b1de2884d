#include "gpu/recipes/preprocess.h"

#include <map>
#include <numeric>

#include "gpu/recipes/scale_passes.h"

namespace pyacl::gpu {
namespace {

// A work-item holds a pixel of up to so many channels, and writes up to so many.
constexpr int64_t kMostLanes = 4, kMostWritten = 8;
// Small work-groups, of which many share a unit, hide the latency of loops whose lengths are not known.
constexpr int64_t kMostGroupSize = 128, kHeldBytes = 12 << 10, kItemsPerUnit = 1024;
constexpr int64_t kRepeats = 4;  // the pixels of a work-item, where there are no tiles
constexpr int64_t kRowPackBytes = 16, kUnalignedPackBytes = 8;
constexpr int kSides[] = {kHeight, kWidth};

// As in cl/picture.cl.
struct ChannelEntry {
  uint32_t source;
  float mean, std;
  uint32_t margin[2];
};

// What the tiles of an image must know of an axis, whoever plans it.
struct AxisOutline {
  Range source, canvas;
  int64_t taps;
  double step;
};

AxisOutline outline_of(const DeviceImage& image, int axis) {
  if (image.rules) {
    const ImageAxisRule& rule = (*image.rules)[axis];
    return {rule.source, rule.canvas, rule.most_taps, rule.step};
  }
  const AxisTaps& taps = image.planned->scale.axes[axis];
  return {image.planned->source[axis], image.planned->canvas[axis], taps.width,
          double(taps.size) / double(taps.outputs)};
}

bool has_border(const DeviceImage& image) {
  return std::any_of(std::begin(kSides), std::end(kSides), [&](int axis) {
    const Range source = outline_of(image, axis).source;
    return source.begin < 0 || source.end > image.size[axis];
  });
}

// What images must have in common to share a launch.
struct Kind {
  Sums sums;
  int64_t lanes;
  int sample_bytes;  // of a frame, or 0
  bool weighs_alpha, is_planned_here, is_tiled;

  auto fields() const {
    return std::tuple(sums.fields(), sums.result, lanes, sample_bytes, weighs_alpha, is_planned_here,
                      is_tiled);
  }
  bool operator<(const Kind& other) const { return fields() < other.fields(); }

  int64_t held_pixels(const DeviceInfo& device) const {
    return std::min(kHeldBytes, local_budget(device)) / (sums.fits_shorts ? 2 : sums.value_bytes()) / lanes;
  }
};

Kind image_kind(const DeviceImage& image, const DeviceInfo& device) {
  const PreprocessPlan& plan = *image.plan;
  const DType dtype = plan.input_dtype;
  const Arithmetic arithmetic = plan.method == Method::nearest ? Arithmetic::nearest
                                : size_of(dtype) == 1          ? Arithmetic::fixed
                                                               : Arithmetic::real;
  Kind kind{
      image.planned ? ScalePasses(image.planned->scale, device).sums : Sums(arithmetic, dtype, dtype, dtype),
      image.channels,
      image.chroma ? size_of(image.chroma->dtype()) : 0,
      image.planned && image.planned->weighs_alpha,
      image.rules.has_value(),
      false};
  kind.sums.uses_double |= dtype == DType::f64 || plan.output.dtype == DType::f64;
  if (plan.method == Method::cubic || plan.method == Method::lanczos) kind.sums.allow_negative_weights(dtype);
  const bool has_planes = !image.chroma && !kind.weighs_alpha && std::abs(image.planes[0].pixel) == 1;
  if (has_planes || image.channels > kMostLanes ||
      (int64_t(plan.channels.size()) > kMostWritten && !kind.weighs_alpha))
    kind.lanes = 1;

  // A tile gains where outputs share taps, and must have room for a few of them.
  const AxisOutline down = outline_of(image, kHeight), across = outline_of(image, kWidth);
  const bool shares_taps =
      double(down.taps * across.taps) > std::clamp(1.5 * down.step * across.step, 4.0, 36.0);
  kind.is_tiled = kind.sums.arithmetic != Arithmetic::nearest && device.has_local_memory && shares_taps &&
                  2 * std::max(down.taps, across.taps) + 48 <= kind.held_pixels(device);
  return kind;
}

// The launches of images of one kind.
class KindBuilder {
 public:
  KindBuilder(Recipe& recipe, const Kind& kind, const std::vector<const DeviceImage*>& images,
              const DeviceInfo& device)
      : recipe_(recipe),
        kind_(kind),
        images_(images),
        device_(device),
        plan_(*images[0]->plan),
        group_size_(std::min(group_size_for(device), kMostGroupSize)) {
    const int64_t size = size_of(plan_.input_dtype);
    int64_t alignment = kRowPackBytes / size;
    bool packs_rows = kind.is_tiled && !kind.weighs_alpha && !kind.sample_bytes && size < 4;
    for (const DeviceImage* image : images) {
      has_border_ |= has_border(*image);
      const Plane& plane = image->planes[0];
      packs_rows &= plane.pixel == kind.lanes && (kind.lanes == 1 || image->channel_step == 1) &&
                    image->size[kWidth] >= kRowPackBytes;
      for (const int64_t step : {plane.origin, plane.row, image->size[kWidth] * kind.lanes,
                                 kind.lanes == 1 ? image->channel_step : 0})
        alignment = std::gcd(alignment, step);
    }
    if (!packs_rows || has_border_) return;
    const bool is_aligned = alignment * size == kRowPackBytes;
    row_lanes_ = (is_aligned ? kRowPackBytes : kUnalignedPackBytes) / size;
    row_pack_ = is_aligned ? row_lanes_ : 1;
  }

  void add(Slot from, Slot to) {
    std::vector<ImageRecord> records;
    records.reserve(images_.size());
    planned_words_ = round_up(int64_t(images_.size() * sizeof(ImageRecord)) / 4, 4);
    for (const DeviceImage* image : images_) records.push_back(record_of(*image));
    const int64_t place = recipe_.add_table(records);
    const Slot planned = kind_.is_planned_here ? recipe_.add_scratch(4 * planned_words_) : Slot::tables;
    if (kind_.is_planned_here) recipe_.launches.push_back(planning_launch(place, planned));
    recipe_.launches.push_back(launch(kind_.is_planned_here ? 0 : place, {from, to, Slot::tables, planned}));
  }

 private:
  bool is_plain() const { return !has_border_ && !kind_.sample_bytes; }
  int64_t held_alignment() const { return row_pack_ / std::gcd(row_pack_, kind_.lanes); }
  int64_t planes() const { return kind_.lanes == 1 ? int64_t(plan_.channels.size()) : 1; }

  // The channels of the result, then the border of each of the input's.
  int32_t channel_table(const PreprocessPlan& plan) {
    const auto [entry, is_new] = channel_tables_.try_emplace(&plan);
    if (!is_new) return entry->second;
    std::vector<uint32_t> words;
    int64_t sources = kMostLanes;
    for (const OutputChannel& channel : plan.channels) {
      const uint64_t margin = channel.border.bits;
      const ChannelEntry made{
          uint32_t(channel.source), channel.mean, channel.std, {uint32_t(margin), uint32_t(margin >> 32)}};
      const auto packed = bit_cast<std::array<uint32_t, sizeof made / 4>>(made);
      words.insert(words.end(), packed.begin(), packed.end());
      sources = std::max(sources, channel.source + 1);
    }
    for (int64_t source = 0; source < sources; ++source)
      words.insert(words.end(),
                   {uint32_t(plan.border_of(source).bits), uint32_t(plan.border_of(source).bits >> 32)});
    return entry->second = int32_t(recipe_.add_table(words));
  }

  // `span_of(outputs)` bounds the distance from the first tap of one to that of the last.
  template <class SpanOf>
  TileShape fit_tile(const ImageRecord& record, int held, double step, const SpanOf& span_of) const {
    const ImagePass& pass = record.passes[held];
    const int64_t alignment = held == 1 ? held_alignment() : 1, room = kind_.held_pixels(device_);
    const auto span = [&](int64_t outputs) {
      const int64_t needed = span_of(outputs) + pass.lead + pass.width + alignment - 1;
      return std::min<int64_t>(round_up(std::max(needed, held == 1 ? row_lanes_ : 0), alignment), pass.size);
    };
    const auto even = [&](int axis, int64_t most) {
      return ceil_div(record.shown[axis], ceil_div(record.shown[axis], most));
    };
    int64_t other = held == 1 ? 4 : 64;
    while (other > 1 && other * span(std::min(held == 1 ? 16 : 8, record.shown[held])) > room) other /= 2;
    other = even(1 - held, other);
    int64_t own = even(held, std::clamp<int64_t>(int64_t(double(room / other - span(1)) / step), 1,
                                                 16 * group_size_ / other + 1));
    while (own > 1 && other * span(own) > room) own = even(held, own * 7 / 8);
    TileShape shape{{}, int32_t(span(own))};
    shape.sides[held] = int32_t(own), shape.sides[1 - held] = int32_t(other);
    return shape;
  }

  // Taps count from the image's corner if they all lie inside it, so that rows can be read in aligned packs.
  int64_t shift_of(const DeviceImage& image, int axis) const {
    return is_plain() ? outline_of(image, axis).source.begin : 0;
  }

  void add_taps(const DeviceImage& image, ImageRecord& record) {
    const ScalePasses passes = [&] {
      ScalePasses made(image.planned->scale, device_);
      made.sums = kind_.sums;
      return made;
    }();
    record.is_down_first = std::find(passes.order.begin(), passes.order.end(), kHeight) <
                           std::find(passes.order.begin(), passes.order.end(), kWidth);
    std::vector<int64_t> farthest;  // on the held axis: the greatest first tap up to each output
    for (const int side : {0, 1}) {
      const int axis = kSides[side];
      const PassFields pass = passes.add_pass(recipe_, axis, shift_of(image, axis));
      ImagePass& own = record.passes[side];
      own = {own.size,
             int32_t(pass.width),
             int32_t(pass.first),
             int32_t(pass.centres),
             int32_t(pass.weights),
             int32_t(pass.bias),
             pass.product_shift,
             pass.shift,
             pass.middle,
             pass.clips,
             pass.has_bias,
             0};
      for (int64_t output = 0; side == record.is_down_first && output < pass.rows; ++output) {
        const int64_t first = passes.first_tap(axis, output);
        farthest.push_back(output ? std::max(first, farthest.back()) : first);
        own.lead = std::max(own.lead, int32_t(farthest.back() - first));
      }
    }
    const int held = record.is_down_first;
    const auto span_of = [&](int64_t outputs) {
      int64_t most = 0;
      for (size_t first = 0; first + outputs <= farthest.size(); ++first)
        most = std::max(most, farthest[first + outputs - 1] - passes.first_tap(kSides[held], first));
      return most;
    };
    if (kind_.is_tiled)
      record.tiles[held] = fit_tile(record, held, outline_of(image, kSides[held]).step, span_of);
  }

  // Leaves room for the tables, and fits a tile for either order.
  void request_taps(const DeviceImage& image, ImageRecord& record) {
    for (const int side : {0, 1}) {
      const ImageAxisRule& rule = (*image.rules)[kSides[side]];
      const auto room = [&](int64_t words) {
        return int32_t(std::exchange(planned_words_, planned_words_ + round_up(words * rule.kept.size(), 4)));
      };
      ImagePass& pass = record.passes[side];
      pass.width = int32_t(rule.most_taps);
      pass.first = room(1), pass.centres = room(1), pass.bias = room(1),
      pass.weights = room(rule.most_taps * kind_.sums.value_bytes() / 4);
      pass.lead = 3;  // the zeros that a filter's taps may start with
      requests_.push_back({rule.rule, rule.step, int32_t(rule.source.size()), int32_t(rule.scaled),
                           int32_t(rule.kept.begin), int32_t(shift_of(image, kSides[side]))});
      const auto span_of = [&](int64_t outputs) { return int64_t(double(outputs - 1) * rule.step) + 2; };
      if (kind_.is_tiled) record.tiles[side] = fit_tile(record, side, rule.step, span_of);
    }
  }

  ImageRecord record_of(const DeviceImage& image) {
    const Tensor& canvas = image.plan->output;
    ImageRecord record{};
    if (const auto same = made_.find(image.planned.get()); same != made_.end()) record = same->second;
    std::copy_n(image.planes, 3, record.planes);
    record.target = {image.target, canvas.row_length(), canvas.inner};
    record.channel_step = image.channel_step;
    record.target_channel_step = canvas.inner > 1 ? 1 : canvas.size[kHeight] * canvas.size[kWidth];
    record.channels = channel_table(*image.plan);
    int64_t reach = canvas.elements() + image.channels * std::abs(image.channel_step);
    for (const int side : {0, 1}) {
      const int axis = kSides[side];
      const AxisOutline outline = outline_of(image, axis);
      record.size[side] = int32_t(image.size[axis]);
      record.crop[side] = int32_t(outline.source.begin - shift_of(image, axis));
      record.canvas[side] = int32_t(canvas.size[axis]);
      record.place[side] = int32_t(outline.canvas.begin), record.shown[side] = int32_t(outline.canvas.size());
      record.passes[side].size = int32_t(is_plain() ? image.size[axis] : outline.source.size());
      record.chroma_lead[side] = int32_t(image.chroma_lead[axis]);
      for (const Plane& plane : image.planes)
        reach += image.size[axis] * std::abs(side ? plane.pixel : plane.row);
      if (!is_plain()) reach = std::max(reach, outline.source.size() << 16);
    }
    extent_ = std::max(extent_, reach);
    if (image.chroma) set_colours(*image.chroma, record);
    if (image.rules) request_taps(image, record);
    if (image.planned && !made_.count(image.planned.get()))
      add_taps(image, record), made_[image.planned.get()] = record;
    is_bilinear_ &= !kind_.is_tiled && record.passes[0].width == 2 && record.passes[1].width == 2;
    count_tiles(record);
    return record;
  }

  static void set_colours(const Chroma& chroma, ImageRecord& record) {
    const YuvRule rule(chroma);
    record.chroma_shift[0] = chroma.row_shift, record.chroma_shift[1] = chroma.column_shift;
    record.least_luma = rule.least_luma, record.bias = rule.bias, record.luma = rule.luma,
    record.spare_bits = rule.spare_bits;
    record.red_of_v = rule.red_of_v, record.blue_of_u = rule.blue_of_u;
    record.green_of_u = rule.green_of_u, record.green_of_v = rule.green_of_v;
  }

  void count_tiles(const ImageRecord& record) {
    const int64_t taps = int64_t{record.passes[0].width} * record.passes[1].width;
    item_steps_ = std::max(
        item_steps_, kind_.lanes * (kind_.is_tiled ? 64 * (record.passes[0].width + record.passes[1].width)
                                                   : kRepeats * taps));
    if (!kind_.is_tiled)
      tiles_ = std::max(tiles_, ceil_div(int64_t{record.shown[0]} * record.shown[1], kRepeats * group_size_));
    for (const TileShape& shape : record.tiles)
      if (shape.span)
        tiles_ = std::max(
            tiles_, ceil_div(record.shown[0], shape.sides[0]) * ceil_div(record.shown[1], shape.sides[1]));
  }

  Source source_of(std::vector<const char*> files, int64_t extent) const {
    Source source(std::move(files), Tier::family, extent);
    define_types(source, plan_.input_dtype, plan_.output.dtype, kind_.sums.uses_double, device_);
    define_levels(source, plan_.input_dtype, {}, kind_.sums.uses_double);
    kind_.sums.define(source);
    for (const char* unused :
         {"BY_WAY_OF_FLOAT", "BORDER_ELEMENT", "FRACTION_BITS", "FOLLOWS_RULE", "IN_TEAMS"})
      source.define(unused, 0);
    source.define("PICKS", kind_.sums.arithmetic == Arithmetic::nearest);
    return source;
  }

  Launch planning_launch(int64_t drafts, Slot planned) const {
    Source source = source_of({"scale_rule", "scale_taps", "image", "image_plan"}, planned_words_);
    source.define("RULE_IN_DOUBLE", true);
    source.define("METHOD", int(plan_.method));
    source.define("LOBES", 3);
    source.define("KEPT_TAPS", 0);
    source.size("DRAFTS", drafts);
    source.size("REQUESTS", recipe_.add_table(requests_));
    return cooperative_launch(std::move(source), {Slot::tables, planned}, int64_t(images_.size()),
                              group_size_);
  }

  Launch launch(int64_t records, std::vector<Slot> arguments) const {
    std::vector<const char*> files = {"border", "scale_taps", "image", "picture", "preprocess"};
    if (kind_.sums.arithmetic != Arithmetic::nearest) {
      files.insert(files.end() - 1, "scale_weigh");
      files.insert(files.begin() + 2, {"scale_sums", "scale_held"});
    }
    if (kind_.is_tiled) files.insert(files.end() - 1, "scale_step");
    const int64_t groups = int64_t(images_.size()) * planes() * tiles_;
    Source source = source_of(std::move(files), std::max(extent_, groups * group_size_));
    std::vector<int64_t> sources;
    for (const OutputChannel& channel : plan_.channels)
      if (kind_.lanes > 1) sources.push_back(channel.source);
    if (sources.empty()) sources = {0};
    const int64_t lines = !kind_.is_tiled ? 1 : kind_.lanes > 2 ? 2 : 4;
    const std::pair<const char*, int64_t> constants[] = {
        {"IS_TILED", kind_.is_tiled},
        {"PLAIN", is_plain()},
        {"HAS_BORDER", has_border_},
        {"IS_YUV", kind_.sample_bytes > 0},
        {"SAMPLE_BYTES", kind_.sample_bytes},
        {"WEIGHS_ALPHA", kind_.weighs_alpha},
        {"LANES", kind_.lanes},
        {"WRITTEN", int64_t(sources.size())},
        {"ROW_LANES", row_lanes_},
        {"ROW_PACK", row_pack_},
        {"PAIRS_AT_ONCE", 2},
        {"REPEATS", kRepeats},
        {"PAIRS_TAPS", kind_.sums.pairs_taps && row_lanes_ > 0},
        {"HELD_ALIGNMENT", held_alignment()},
        {"HELD_BYTES", round_up(std::min(kHeldBytes, local_budget(device_)), kVectorBytes)},
        {"HOLDS_SHORTS", kind_.sums.fits_shorts},
        {"MOST_LINES", lines},
        {"MOST_LANES", std::max(kind_.lanes, row_lanes_)},
        {"MOST_VALUES", std::max(lines * kind_.lanes, row_lanes_)},
        {"MOST_AT_ONCE", 1},
        {"IS_IDENTITY_0", true},
        {"IS_IDENTITY_1", false},
        {"IS_IDENTITY_2", false},
        {"TAPS_AT_ONCE_0", 1},
        {"TAPS_AT_ONCE_1", kind_.sample_bytes ? 2 : 4},
        {"TAPS_AT_ONCE_2", kind_.is_tiled ? 4
                           : is_bilinear_ ? 2
                                          : 1},
        {"IS_BILINEAR", is_bilinear_},
        {"KEEPS_INTEGERS", plan_.keeps_integers()},
        {"OUT_KIND", kind_of(plan_.output.dtype)}};
    for (const auto& [name, value] : constants) source.define(name, value);
    if (kind_.sums.arithmetic == Arithmetic::fixed)
      source.define("GROUPS_PER_UNIT", kItemsPerUnit / kMostGroupSize);
    source.define("SOURCES", sources);
    source.argument("RESCALE", Element::of(plan_.rescale).bits);
    define_quantizer(source, plan_.quant);
    source.size("IMAGES", records);
    source.size("PLANES", planes());
    source.size("TILES", tiles_);
    Launch made = cooperative_launch(std::move(source), std::move(arguments), groups, group_size_);
    made.cooperates = kind_.is_tiled;
    made.item_steps = item_steps_;
    return made;
  }

  Recipe& recipe_;
  const Kind& kind_;
  const std::vector<const DeviceImage*>& images_;
  const DeviceInfo& device_;
  const PreprocessPlan& plan_;  // the images' plans differ at most in their canvases and borders
  const int64_t group_size_;

  bool has_border_ = false, is_bilinear_ = true;
  int64_t row_lanes_ = 0, row_pack_ = 1;
  int64_t tiles_ = 1, extent_ = 0, item_steps_ = 0, planned_words_ = 0;
  std::map<const PreprocessPlan*, int32_t> channel_tables_;
  std::map<const ImagePlan*, ImageRecord> made_;
  std::vector<AxisRequest> requests_;
};

void add_images(Recipe& recipe, const std::vector<DeviceImage>& images, Slot from, Slot to,
                const DeviceInfo& device) {
  std::map<Kind, std::vector<const DeviceImage*>> kinds;
  for (const DeviceImage& image : images) kinds[image_kind(image, device)].push_back(&image);
  for (const auto& [kind, members] : kinds) KindBuilder(recipe, kind, members, device).add(from, to);
}

}  // namespace

void DeviceImage::orient(Orientation orientation) {
  for (const int axis : kSides) {
    if (!orientation.flips[axis]) continue;
    const int shift = !chroma ? 0 : axis == kHeight ? chroma->row_shift : chroma->column_shift;
    chroma_lead[axis] = size[axis] & shift;
    for (Plane& plane : planes) {
      int64_t& step = axis == kHeight ? plane.row : plane.pixel;
      plane.origin += ((size[axis] - 1) >> (&plane == planes ? 0 : shift)) * step;
      step = -step;
    }
  }
  if (!orientation.transposes) return;
  size = orientation.reorder(size), chroma_lead = orientation.reorder(chroma_lead);
  for (Plane& plane : planes) std::swap(plane.row, plane.pixel);
  if (chroma) std::swap(chroma->row_shift, chroma->column_shift);
}

Recipe preprocess_recipe(const ImageBatch& batch, const DeviceInfo& device) {
  Recipe recipe{"preprocess"};
  add_images(recipe, batch.images, Slot::input, Slot::output, device);
  if (batch.frames.empty()) return recipe;
  const Slot planes = recipe.add_scratch(batch.scratch_bytes);
  add_images(recipe, batch.planes, Slot::input, planes, device);
  add_images(recipe, batch.frames, planes, Slot::output, device);
  return recipe;
}

}  // namespace pyacl::gpu
