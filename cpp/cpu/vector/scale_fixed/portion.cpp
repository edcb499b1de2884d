#include "cpu/vector/scale_fixed/portion.h"

#include "cpu/kernel.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

constexpr size_t kMaxSteps = 5;
constexpr int64_t kPiece = 2048;  // elements

// A Portion under way. At each step, its rows are numbered plane by plane.
class Progress {
 public:
  Progress(const ScalePlan& plan, const Chain& chain, const std::vector<StepRunner>& runners,
           const Buffers& buffers, const Portion& portion)
      : chain_(chain),
        runners_(runners),
        portion_(portion),
        source_planes_(chain.depth.sources(portion.planes)),
        source_rows_(chain.height.sources(portion.rows)),
        scratch_(scratch(chain.scratch_bytes)) {
    const size_t steps = chain.steps.size();
    intptr_t* list = reinterpret_cast<intptr_t*>(scratch_ + chain.lists_at);
    for (size_t i = 0; i <= steps; ++i) {
      const PerAxis<bool> is_scaled = i ? chain.steps[i - 1].is_scaled : PerAxis<bool>{};
      Level& level = levels_[i];
      level.rows = {list};
      level.plane_rows = (is_scaled[kHeight] ? portion.rows : source_rows_).size();
      level.total = level.plane_rows * (is_scaled[kDepth] ? portion.planes : source_planes_).size();
      if (i == 0) {
        list_view(buffers.input, plan.input, source_planes_, source_rows_, chain.depth, chain.height, list);
      } else if (i == steps) {
        list_view(buffers.output, plan.output, portion.planes, portion.rows, {}, {}, list);
      } else {
        list_ring(chain.steps[i - 1], level.total, list);
      }
      const int64_t spare = chain.depth.has_pass() ? level.plane_rows : 1;  // for a tap of weight 0
      list = std::fill_n(list + level.total, spare, list[level.total - 1]);
    }
  }

  void run_tile(size_t index) {
    const Columns& columns = chain_.columns;
    const Tile& tile = columns.tiles[tile_ = index];
    const size_t steps = chain_.steps.size();
    lengths_[0] = columns.readable(tile);
    lengths_[1] = std::max<int64_t>(columns.output_length(tile), kVectorBytes);
    levels_[0].rows.offset = chain_.steps[0].kind == Step::read ? 0 : tile.sources.begin * columns.channels;
    levels_[0].done = levels_[0].total;
    levels_[steps].rows.offset = tile.outputs.begin * columns.channels;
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
      const int64_t plane = portion_.outer * slices + depth.input_index(entry);
      const std::byte* top = slices == 1 ? view.row<std::byte>(plane, 0, 0)
                                         : view.row<std::byte>(plane / slices, plane % slices, 0);
      for (int64_t row = rows.begin; row < rows.end; ++row)
        *list++ = intptr_t(top) + height.input_index(row) * view.row_stride;
    }
  }

  void list_ring(const Step& step, int64_t total, intptr_t* list) const {
    const intptr_t first = intptr_t(scratch_ + step.ring_at), stride = step.ring_stride;
    for (int64_t row = 0; row < total;)
      for (int64_t slot = 0, slots = std::min(step.ring_rows, total - row); slot < slots; ++slot)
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

  // These three make some more rows, and return how many.

  int64_t map_rows(size_t index) {
    const Level& level = levels_[index];
    const int64_t count = std::min(chain_.steps[index - 1].batch, level.total - level.done);
    need(index - 1, level.done + count);
    runners_[index - 1].stage->run(tile_, levels_[index - 1].rows.from(level.done),
                                   level.rows.from(level.done), count, scratch_ + chain_.stage_scratch_at);
    return count;
  }

  int64_t blend_heights(size_t index, int64_t wanted) {
    Level &level = levels_[index], &source = levels_[index - 1];
    const RowAxis& axis = chain_.height;
    const int64_t origin = level.plane * source.plane_rows - source_rows_.begin;
    Range outputs{portion_.rows.begin + level.row, portion_.rows.begin + level.row + 1};
    need(index - 1, origin + axis.end_of(outputs.begin));
    const int64_t limit = std::min(portion_.rows.end, outputs.begin + wanted);
    while (outputs.end < limit && origin + axis.end_of(outputs.end) <= source.done) ++outputs.end;
    blend(index, outputs, origin, 1, 1);
    return advance(level, outputs.size());
  }

  int64_t blend_depths(size_t index, int64_t wanted) {
    Level& level = levels_[index];
    const int64_t slice = portion_.planes.begin + level.plane,
                  origin = level.row - source_planes_.begin * level.plane_rows;
    const int64_t run = std::min(wanted, level.plane_rows - level.row);
    need(index - 1, origin + (chain_.depth.end_of(slice) - 1) * level.plane_rows + run);
    blend(index, {slice, slice + 1}, origin, level.plane_rows, run);
    return advance(level, run);
  }

  void blend(size_t index, Range outputs, int64_t origin, int64_t step, int64_t run) const {
    const StepRunner& runner = runners_[index - 1];
    const SumFormat& format = runner.table->format();
    const int64_t length = lengths_[chain_.steps[index - 1].is_scaled[kWidth]];
    // Neighbouring outputs share rows, which stay in the first-level cache if taken a piece at a time.
    const int64_t piece =
        outputs.size() > 1 && runner.table->pairs() > 1 && !format.reads_bytes ? kPiece : length;
    for (int64_t at = 0, count; at < length; at += count) {
      count = length - at < piece + piece / 2 ? length - at : piece;
      const Rows sources = levels_[index - 1].rows.shifted(at * (format.reads_bytes ? 1 : 2));
      const Rows targets =
          levels_[index].rows.from(levels_[index].done).shifted(at * (format.writes_bytes ? 1 : 2));
      runner.blend(*runner.table, outputs, {sources, origin, step, run}, targets, count);
    }
  }

  static int64_t advance(Level& level, int64_t rows) {
    if ((level.row += rows) == level.plane_rows) level.row = 0, ++level.plane;
    return rows;
  }

  const Chain& chain_;
  const std::vector<StepRunner>& runners_;
  Portion portion_;
  Range source_planes_, source_rows_;
  std::byte* scratch_;
  Level levels_[kMaxSteps + 1];
  size_t tile_;
  int64_t lengths_[2];  // of a row, before and after the width's pass
};

}  // namespace

void run_portion(const ScalePlan& plan, const Chain& chain, const std::vector<StepRunner>& runners,
                 const Buffers& buffers, const Portion& portion) {
  Progress progress(plan, chain, runners, buffers, portion);
  for (size_t tile = 0; tile < chain.columns.tiles.size(); ++tile) progress.run_tile(tile);
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
