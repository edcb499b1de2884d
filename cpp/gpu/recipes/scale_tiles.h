// Scale through local memory, with cl/scale_tile.cl.
#pragma once

#include <optional>

#include "gpu/recipes/scale_blocks.h"

namespace pyacl::gpu {

// What is asked of a tile.
struct TileRequest {
  int64_t block_rows;
  int64_t item_lanes;       // the elements of a row that a work-item takes going down
  int64_t items;            // at most this many of those stand side by side
  int64_t blocks_per_item;  // and each takes about this many blocks
};

struct ScaleTile {
  RowBlocks blocks;
  int64_t lanes, down_lanes, chunks;
  int64_t tile_blocks = 0, length = 0, held_rows = 0, held_length = 0;

  std::vector<int64_t> shape() const {
    return {tile_blocks, int64_t(blocks.offsets.size()), length, chunks, down_lanes};
  }
  bool operator==(const ScaleTile& other) const { return shape() == other.shape(); }
};

// The nearest tile that the plan and the device allow, if any.
std::optional<ScaleTile> fit_tile(const ScalePasses& passes, const TileRequest& request,
                                  const DeviceInfo& device);

Recipe tiled_recipe(const ScalePasses& passes, const ScaleTile& tile, const DeviceInfo& device);

}  // namespace pyacl::gpu
