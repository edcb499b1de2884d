// What every program starts with. The host defines the macros in capitals that are not defined here.

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll count)

// For a count that is only known once its function is inlined. NVRTC would unroll such a loop blindly before
// that, and take minutes over a nest of them.
#define FOR_EACH(i, count, most) UNROLL for (int i = 0; i < (most); ++i) if (i < (count))

// For loops over a window, whose length not every program knows.
#if KNOWS_WINDOWS
#define UNROLL_IF_KNOWN UNROLL
#else
#define UNROLL_IF_KNOWN
#endif

// Where the bits need no fma, which a device that lacks one imitates very slowly.
#if HAS_FMA
#define multiply_add fma
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define GREATEST(a, b) ((a) > (b) ? (a) : (b))

#if LONG_INDEX
typedef long Index;
typedef ulong UnsignedIndex;
#else
typedef int Index;
typedef uint UnsignedIndex;
#endif

enum { DEPTH, HEIGHT, WIDTH };

// Takes the fastest-varying coordinate off a flat index.
INLINE Index take(Index* flat, Index count) {
  const Index quotient = (UnsignedIndex)*flat / (UnsignedIndex)count, coordinate = *flat - quotient * count;
  *flat = quotient;
  return coordinate;
}

INLINE Index outer_offset(Index outer, Index middle, Index slow, Index fast) {
  const Index second = middle == 1 ? 0 : take(&outer, middle);
  return outer * slow + second * fast;
}

// Where an element of the array IN or OUT lies, by the Strides of cpp/gpu/storage.h.
#define OFFSET(array, outer, d, h, w, channel)                                                          \
  (array##_ORIGIN + outer_offset(outer, array##_MIDDLE, array##_SLOW, array##_FAST) + (d) * array##_D + \
   (h) * array##_H + (w) * array##_W + (channel) * array##_C)

// Elements are stored as unsigned integers, whatever they mean, and held in the low end of `Bits`.
#if IN_BYTES == 1
typedef uchar In;
#elif IN_BYTES == 2
typedef ushort In;
#elif IN_BYTES == 4
typedef uint In;
#else
typedef ulong In;
#endif

#if OUT_BYTES == 1
typedef uchar Out;
#elif OUT_BYTES == 2
typedef ushort Out;
#elif OUT_BYTES == 4
typedef uint Out;
#else
typedef ulong Out;
#endif

#if IN_BYTES == 8 || OUT_BYTES == 8
typedef ulong Bits;
typedef long SignedBits;
#else
typedef uint Bits;
typedef int SignedBits;
#endif

// Up to 16 bytes of neighbouring elements, its lanes. A pack moves in one aligned access of whole words:
// on NVIDIA's driver, vload16 of bytes and vloada_half8 are 6 and 3 times slower than that.
typedef struct {
  uint word[4];
} Pack;

#define PACK_BYTES 16

INLINE Pack pack_of(uint4 words) { return MAKE(Pack){{words.x, words.y, words.z, words.w}}; }

INLINE Pack pack_of_pair(uint2 words) { return MAKE(Pack){{words.x, words.y}}; }

#define DEFINE_PACK_ACCESS(name, SPACE)                                                                      \
  INLINE Pack load_##name(SPACE const void* from, int bytes) {                                               \
    if (bytes == 16) return pack_of(*(SPACE const uint4*)from);                                              \
    if (bytes == 8) return pack_of_pair(*(SPACE const uint2*)from);                                          \
    if (bytes == 4) return MAKE(Pack){{*(SPACE const uint*)from}};                                           \
    return MAKE(Pack){{bytes == 2 ? *(SPACE const ushort*)from : (uint) * (SPACE const uchar*)from}};        \
  }                                                                                                          \
  INLINE void store_##name(SPACE void* to, int bytes, Pack pack) {                                           \
    if (bytes == 16) *(SPACE uint4*)to = make_uint4(pack.word[0], pack.word[1], pack.word[2], pack.word[3]); \
    if (bytes == 8) *(SPACE uint2*)to = make_uint2(pack.word[0], pack.word[1]);                              \
    if (bytes == 4) *(SPACE uint*)to = pack.word[0];                                                         \
    if (bytes == 2) *(SPACE ushort*)to = pack.word[0];                                                       \
    if (bytes == 1) *(SPACE uchar*)to = pack.word[0];                                                        \
  }
DEFINE_PACK_ACCESS(global, GLOBAL)
DEFINE_PACK_ACCESS(local, LOCAL)

// A pack whose address is only a multiple of `alignment` bytes. No byte after it is read.
INLINE Pack load_unaligned(GLOBAL const void* from, int bytes, int alignment) {
  if (alignment >= bytes) return load_global(from, bytes);
  GLOBAL const uchar* const start = (GLOBAL const uchar*)from;
  if (bytes == 2) return MAKE(Pack){{(uint)(start[0] | start[1] << 8)}};
  const int skew = alignment >= 4 ? 0 : (size_t)from & 3;
  GLOBAL const uchar* const end = start - skew + bytes;
  uint words[5];
  FOR_EACH (i, bytes / 4, 4) words[i] = ((GLOBAL const uint*)(start - skew))[i];
  words[bytes / 4] = (skew & 2 ? *(GLOBAL const ushort*)end : 0) |
                     (alignment == 1 && skew & 1 ? end[skew & 2] << 8 * (skew & 2) : 0);
  Pack pack = {{0}};
  FOR_EACH (i, bytes / 4, 4) pack.word[i] = upsample(words[i + 1], words[i]) >> 8 * skew;
  return pack;
}

#define load_input(from, bytes) load_unaligned(from, bytes, IN_ALIGNMENT)

// NVIDIA's GPUs do each of these two in one instruction, which its compiler does not find by itself.

// Each hexadecimal digit of `order` picks a byte: 0 to 3 of `low`, 4 to 7 of `high`.
INLINE uint permute_bytes(uint low, uint high, uint order) {
  uint result = 0;
#if HAS_BYTE_INSTRUCTIONS
  __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(order));
#else
  UNROLL for (int i = 0; i < 4; ++i) {
    const uint pick = order >> 4 * i & 7;
    result |= ((pick < 4 ? low : high) >> pick % 4 * 8 & 0xff) << 8 * i;
  }
#endif
  return result;
}

// Adds to `sum` the products of two int16 `weights` with the two low or the two high `bytes`.
INLINE int add_byte_pair(int sum, uint weights, uint bytes, bool high) {
#if HAS_BYTE_INSTRUCTIONS
  if (high) __asm__("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
  if (!high) __asm__("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
  return sum;
#else
  const int pair = bytes >> (high ? 16 : 0);
  return sum + (short)weights * (pair & 0xff) + ((int)weights >> 16) * (pair >> 8 & 0xff);
#endif
}

INLINE uint lane_mask(int bytes) { return 0xffffffffu >> (32 - 8 * bytes); }

INLINE Bits lane_of(Pack pack, int lane, int bytes) {
  if (bytes == 8) return upsample(pack.word[2 * lane + 1], pack.word[2 * lane]);
  const uint word = pack.word[lane * bytes / 4];
#if HAS_BYTE_INSTRUCTIONS
  if (bytes == 1 && (lane % 4 == 1 || lane % 4 == 2)) return permute_bytes(word, 0, 0x4440 + lane % 4);
#endif
  return word >> (lane * bytes % 4 * 8) & lane_mask(bytes);
}

// The lane must still be zero.
INLINE void set_lane(Pack* pack, int lane, int bytes, ulong bits) {
  if (bytes == 8) {
    pack->word[2 * lane] = bits;
    pack->word[2 * lane + 1] = bits >> 32;
  } else {
    pack->word[lane * bytes / 4] |= ((uint)bits & lane_mask(bytes)) << (lane * bytes % 4 * 8);
  }
}

// The pack of `lanes` elements from `first` on, in an array of `count`. The array may end within it.
INLINE Pack load_within(GLOBAL const In* array, Index first, int lanes, Index count) {
  if (first + lanes <= count) return load_global(array + first, lanes * IN_BYTES);
  Pack pack = {{0}};
  UNROLL for (int lane = 0; lane < lanes; ++lane) {
    if (first + lane < count) set_lane(&pack, lane, IN_BYTES, array[first + lane]);
  }
  return pack;
}

INLINE void store_within(GLOBAL Out* array, Index first, int lanes, Index count, Pack pack) {
  if (first + lanes <= count) {
    store_global(array + first, lanes * OUT_BYTES, pack);
    return;
  }
  UNROLL for (int lane = 0; lane < lanes; ++lane) {
    if (first + lane < count) array[first + lane] = lane_of(pack, lane, OUT_BYTES);
  }
}

INLINE Pack splat(Bits bits, int bytes) {
  const uint low = bytes == 8 ? bits : bits * (0xffffffffu / lane_mask(bytes));
  const uint high = bytes == 8 ? (ulong)bits >> 32 : low;
  return MAKE(Pack){{low, high, low, high}};
}

INLINE Pack either(bool condition, Pack yes, Pack no) {
  UNROLL for (int i = 0; i < 4; ++i) no.word[i] = condition ? yes.word[i] : no.word[i];
  return no;
}
