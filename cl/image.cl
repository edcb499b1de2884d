// An image of preprocess, as ImageRecord in cpp/gpu/recipes/image_record.h. Pairs are the height's and the
// width's.

typedef struct {
  long origin, row, pixel;
} Plane;

typedef struct {
  int size, width, first, centres, weights, bias, product_shift, shift, middle, clips, has_bias, lead;
} ImagePass;

typedef struct {
  int sides[2], span;
} TileShape;

typedef struct {
  Plane planes[3], target;
  long channel_step, target_channel_step;
  int size[2], crop[2];
  int canvas[2], place[2], shown[2];
  int chroma_shift[2], chroma_lead[2];
  int least_luma, bias, luma, red_of_v, green_of_u, green_of_v, blue_of_u, spare_bits;
  int channels, is_down_first;
  ImagePass passes[2];
  TileShape tiles[2];
} Image;
