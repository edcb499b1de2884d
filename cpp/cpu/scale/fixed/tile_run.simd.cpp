#include "cpu/scale/fixed/tile_run.h"

#include "cpu/kernel.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

constexpr size_t kMaxSteps = 5;
constexpr int64_t kChunk = 2048;  // elements

// A Band under way. At each step, its rows are numbered plane by plane.
class Progress {
 public:
  Progress(const ScalePlan& plan, const Chain& chain, const std::vector<StepRunner>& runners,
           const Buffers& buffers, const Band& band, std::byte* scratch)
      : chain_(chain),
        runners_(runners),
        band_(band),
        source_planes_(chain.depth.sources(band.planes)),
        source_rows_(chain.height.sources(band.rows)),
        scratch_(scratch) {
    const size_t steps = chain.steps.size();
    assert(steps <= kMaxSteps);
    intptr_t* list = reinterpret_cast<intptr_t*>(scratch_ + chain.lists_at);
    for (size_t i = 0; i <= steps; ++i) {
      const PerAxis<bool> is_scaled = i ? chain.steps[i - 1].is_scaled : PerAxis<bool>{};
      Level& level = levels_[i];
      level.rows = {list};
      level.plane_rows = (is_scaled[kHeight] ? band.rows : source_rows_).size();
      level.total = level.plane_rows * (is_scaled[kDepth] ? band.planes : source_planes_).size();
      if (i == 0) {
        list_view(buffers.input, plan.input, source_planes_, source_rows_, chain.depth, chain.height, list);
      } else if (i == steps) {
        list_view(buffers.output, plan.output, band.planes, band.rows, {}, {}, list);
      } else {
        list_ring(chain.steps[i - 1], chain.steps[i].kind == Step::depth ? level.plane_rows : 1, level.total,
                  list);
      }
      list[level.total] = list[level.total - level.plane_rows];  // for a tap of weight 0
      list += level.total + 1;
    }
  }

  void run_tile(size_t index, int64_t first_channel) {
    const Columns& columns = chain_.columns;
    const ColumnTile& tile = columns.tiles[tile_ = index];
    const size_t steps = chain_.steps.size();
    lengths_[0] = columns.readable(tile);
    lengths_[1] = std::max<int64_t>(columns.output_length(tile), kVectorBytes);
    levels_[0].rows.offset = tile.sources.begin * columns.pitch + first_channel;
    levels_[0].done = levels_[0].total;
    levels_[steps].rows.offset = tile.outputs.begin * columns.pitch + first_channel;
    for (size_t i = 1; i <= steps; ++i) levels_[i].done = levels_[i].plane = levels_[i].row = 0;
    need(steps, levels_[steps].total);
  }

 private:
  // The input, or a step's result.
  struct Level {
    Rows rows;
    int64_t plane_rows, total;
    int64_t done, plane, row;  // how many rows are made, and which comes next
  };

  void list_view(const View& view, const Tensor& tensor, Range planes, Range rows, const RowAxis& depth,
                 const RowAxis& height, intptr_t* list) const {
    const int64_t slices = tensor.size[kDepth];
    for (int64_t entry = planes.begin; entry < planes.end; ++entry) {
      const int64_t plane = band_.outer * slices + depth.input_index(entry);
      const std::byte* top = slices == 1 ? view.row<std::byte>(plane, 0, 0)
                                         : view.row<std::byte>(plane / slices, plane % slices, 0);
      for (int64_t row = rows.begin; row < rows.end; ++row)
        *list++ = intptr_t(top) + height.input_index(row) * view.row_stride;
    }
  }

  // The ring has a multiple of `grain` rows.
  void list_ring(const Step& step, int64_t grain, int64_t total, intptr_t* list) const {
    const intptr_t first = intptr_t(scratch_ + step.ring_at), stride = step.ring_stride;
    const int64_t ring_rows = step.ring_rows / grain * grain;
    for (int64_t row = 0; row < total;)
      for (int64_t slot = 0, slots = std::min(ring_rows, total - row); slot < slots; ++slot)
        list[row++] = first + slot * stride;
  }

  // Makes at least the first `rows` rows of a level.
  void need(size_t index, int64_t rows) {
    while (levels_[index].done < rows) {
      const Step& step = chain_.steps[index - 1];
      const int64_t wanted = std::max(rows - levels_[index].done, step.batch);
      levels_[index].done += step.kind == Step::height  ? blend_heights(index, wanted)
                             : step.kind == Step::depth ? blend_depths(index, wanted)
                                                        : map_rows(index);
    }
  }

  // map_rows, blend_heights and blend_depths make some more rows, and return how many.

  int64_t map_rows(size_t index) {
    const Level& level = levels_[index];
    const int64_t count = std::min(chain_.steps[index - 1].batch, level.total - level.done);
    need(index - 1, level.done + count);
    poll_interrupt(count * lengths_[0] / 8);
    runners_[index - 1].stage->run(tile_, levels_[index - 1].rows.from(level.done),
                                   level.rows.from(level.done), count, scratch_ + chain_.stage_scratch_at);
    return count;
  }

  int64_t blend_heights(size_t index, int64_t wanted) {
    Level &level = levels_[index], &source = levels_[index - 1];
    const RowAxis& axis = chain_.height;
    const int64_t origin = level.plane * source.plane_rows - source_rows_.begin;
    Range outputs{band_.rows.begin + level.row, band_.rows.begin + level.row + 1};
    need(index - 1, origin + axis.end_of(outputs.begin));
    const int64_t limit = std::min(band_.rows.end, outputs.begin + wanted);
    while (outputs.end < limit && origin + axis.end_of(outputs.end) <= source.done) ++outputs.end;
    static constexpr intptr_t kOneRow = 0;
    blend(index, outputs,
          {{source.rows, &kOneRow}, {level.rows.from(level.done), &kOneRow}, origin, 1, 1, 0});
    return advance(level, outputs.size());
  }

  int64_t blend_depths(size_t index, int64_t wanted) {
    Level &level = levels_[index], &source = levels_[index - 1];
    const int64_t slice = band_.planes.begin + level.plane, origin = -source_planes_.begin * level.plane_rows;
    const int64_t run = std::min(wanted, level.plane_rows - level.row);
    need(index - 1, origin + (chain_.depth.end_of(slice) - 1) * level.plane_rows + level.row + run);
    // The rows lie in every slice as they do in the first.
    const Runs sources{source.rows.shifted(-source.rows.addresses[0]), source.rows.addresses + level.row};
    const Runs targets{{&level.rows.offset}, level.rows.addresses + level.done};
    blend(index, {slice, slice + 1}, {sources, targets, origin, level.plane_rows, run, 0});
    return advance(level, run);
  }

  // `whole` has no length: that is each span's own.
  void blend(size_t index, Range outputs, const Blending& whole) const {
    const StepRunner& runner = runners_[index - 1];
    const SumFormat& format = runner.table->format();
    const Columns& columns = chain_.columns;
    const ColumnTile& tile = columns.tiles[tile_];
    const auto blend_span = [&](int64_t from, int64_t to, int64_t length) {
      // Neighbouring outputs share rows, which stay in the first-level cache if taken a chunk at a time.
      const int64_t chunk =
          outputs.size() > 1 && runner.table->pairs() > 1 && !format.reads_bytes ? kChunk : length;
      Blending part = whole;
      for (int64_t at = 0; at < length; at += part.length) {
        part.length = length - at < chunk + chunk / 2 ? length - at : chunk;
        part.sources.starts = whole.sources.starts.shifted((from + at) * format.source_bytes());
        part.targets.starts = whole.targets.starts.shifted((to + at) * format.target_bytes());
        runner.blend(*runner.table, outputs, part);
        poll_interrupt(outputs.size() * runner.table->pairs() * part.length / 8);
      }
    };
    if (index == 1) {
      for (const Span& span : tile.source_spans) {
        // A short span grows to a vector, backwards if the array's row ends first.
        const int64_t room = (columns.size - tile.sources.begin) * columns.pitch - span.in_array;
        const int64_t back = std::max<int64_t>(0, kVectorBytes - room);
        blend_span(span.in_array - back, span.in_tile - back, std::max<int64_t>(span.length, kVectorBytes));
      }
    } else if (index == chain_.steps.size()) {
      for (const Span& span : tile.output_spans) blend_span(span.in_tile, span.in_array, span.length);
    } else {
      blend_span(0, 0, lengths_[chain_.steps[index - 1].is_scaled[kWidth]]);
    }
  }

  static int64_t advance(Level& level, int64_t rows) {
    if ((level.row += rows) == level.plane_rows) {
      level.row = 0;
      ++level.plane;
    }
    return rows;
  }

  const Chain& chain_;
  const std::vector<StepRunner>& runners_;
  Band band_;
  Range source_planes_, source_rows_;
  std::byte* scratch_;
  Level levels_[kMaxSteps + 1];
  size_t tile_;
  int64_t lengths_[2];  // of a row, before and after the width's pass
};

}  // namespace

void run_band(const ScalePlan& plan, const Chain& chain, const std::vector<StepRunner>& runners,
              const Buffers& buffers, const Band& band, std::byte* scratch) {
  const Columns& columns = chain.columns;
  Progress progress(plan, chain, runners, buffers, band, scratch);
  const int64_t last_slab = columns.pitch - columns.channels;  // it may overlap the one before
  for (int64_t channel = 0; channel < columns.pitch; channel += columns.channels)
    for (size_t tile = 0; tile < columns.tiles.size(); ++tile)
      progress.run_tile(tile, std::min(channel, last_slab));
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
