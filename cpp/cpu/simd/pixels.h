// Sums of neighbouring pixels of 1 to 4 bytes, in 16-bit lanes that lie as suits the instruction set.
//
//   PixelSums<Channels>                     kPixels sums, in kParts vectors
//   add_pixel_pairs<T, IsLast>(sums, bytes) adds those of 2 * kPixels pixels. It reads no others, except that
//                                           it may read on into the next such run, or if `IsLast`, the one
//                                           before
//   join_pixel_pairs(a, b)                  the sums of neighbours in `a` followed by `b`, none negative
//   store_pixels<T, Shift>(target, a, b)    2 * kPixels pixels of (sum >> Shift), counted from T's lowest
//   value
#pragma once

#include "cpu/simd/groups.h"
#include "cpu/simd/pairwise.h"

namespace pyacl::cpu::PYACL_TARGET {

#if defined(PYACL_TARGET_NEON)

// ld2, ld3 and ld4 give each channel a vector.
template <int Channels>
struct PixelSums {
  static constexpr int kPixels = 8, kParts = Channels;
  Vec<uint16_t> parts[kParts];
};

template <class T, bool IsLast, int Channels>
PYACL_INLINE void add_pixel_pairs(PixelSums<Channels>& sums, const std::byte* bytes) {
  const auto channels = load_channels<Channels>(bytes);
  PYACL_UNROLL
  for (int c = 0; c < Channels; ++c) sums.parts[c] = add_pairs<T>(sums.parts[c], channels.val[c]);
}

template <int Channels>
PYACL_INLINE PixelSums<Channels> join_pixel_pairs(PixelSums<Channels> a, const PixelSums<Channels>& b) {
  PYACL_UNROLL
  for (int c = 0; c < Channels; ++c) a.parts[c] = pairwise_add(a.parts[c], b.parts[c]);
  return a;
}

template <class T, int Shift, int Channels>
PYACL_INLINE void store_pixels(std::byte* target, const PixelSums<Channels>& a,
                               const PixelSums<Channels>& b) {
  Vec<uint8_t> channels[Channels];
  PYACL_UNROLL
  for (int c = 0; c < Channels; ++c)
    channels[c] = vshrn_high_n_u16(vshrn_n_u16(a.parts[c], Shift), b.parts[c], Shift) ^
                  uint8_t(std::is_signed_v<T> << 7);
  store_channels(target, channels);
}

#elif defined(PYACL_TARGET_X86)

// Channels stay interleaved, and three of them get the room of four.
template <int Channels>
struct PixelSums {
  static constexpr int kRoom = Channels == 3 ? 4 : Channels, kPixels = kLanes<uint16_t> / kRoom, kParts = 1;
  Vec<uint16_t> parts[kParts];
};

namespace picks {

// In each group:  r0 g0 b0 r1 g1 b1 r2 ...  ->  r0 r1 g0 g1 b0 b1 . . r2 ...
template <int Channels>
constexpr int pair_pixels(int byte, int) {
  constexpr int pair = 2 * PixelSums<Channels>::kRoom;
  const int place = byte % kGroupBytes, within = place % pair;
  return byte - place + place / pair * 2 * Channels + within / 2 + within % 2 * Channels;
}

// By 4 bytes, from word `First` on:  0 1 2 3 4 5  ->  0 1 2 . 3 4 5 .
template <int First>
constexpr int open_groups(int word, int words) {
  return (First + word / 4 * 3 + word % 4) % words;
}

// The way back, in two steps:  r g b . r g b . ...  ->  r g b r g b ...
constexpr int close_pixels(int byte, int) {
  const int place = byte % kGroupBytes;
  return byte + (place < 12 ? place / 3 : 0);
}
constexpr int close_groups(int word, int words) { return (word / 3 * 4 + word % 3) % words; }

}  // namespace picks

template <class T, bool IsLast, int Channels>
PYACL_INLINE void add_pixel_pairs(PixelSums<Channels>& sums, const std::byte* bytes) {
  constexpr int back = Channels == 3 && IsLast ? kVectorBytes / 4 : 0;
  auto words = load_as<Vec<int32_t> >(bytes - back);
  if constexpr (Channels == 3) words = shuffle<picks::open_groups<back / 4> >(words, words);
  const auto pixels = as<uint8_t>(words);
  sums.parts[0] = add_pairs<T>(sums.parts[0], shuffle<picks::pair_pixels<Channels> >(pixels, pixels));
}

template <int Channels>
PYACL_INLINE PixelSums<Channels> join_pixel_pairs(PixelSums<Channels> a, const PixelSums<Channels>& b) {
  using Pixel = std::make_unsigned_t<SignedOfSize<2 * PixelSums<Channels>::kRoom> >;  // no sum carries
  return {as<uint16_t>(pairwise_add(as<Pixel>(a.parts[0]), as<Pixel>(b.parts[0])))};
}

template <class T, int Shift, int Channels>
PYACL_INLINE void store_pixels(std::byte* target, const PixelSums<Channels>& a,
                               const PixelSums<Channels>& b) {
  const auto bytes =
      narrow<uint8_t>(a.parts[0] >> Shift, b.parts[0] >> Shift) ^ uint8_t(std::is_signed_v<T> << 7);
  if constexpr (Channels == 3) {
    const auto words = as<int32_t>(shuffle<picks::close_pixels>(bytes, bytes));
    store_partial(target, shuffle<picks::close_groups>(words, words), kVectorBytes / 4 * 3);
  } else {
    store(target, bytes);
  }
}

#endif

}  // namespace pyacl::cpu::PYACL_TARGET
