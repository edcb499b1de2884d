// Sums of neighbouring pixels of 1 to 4 bytes, in 16-bit lanes that lie as suits the instruction set.
//
//   PixelSums<Channels>          kPixels sums, in kParts vectors
//   add_pixel_pairs<T>(sums, bytes, starts, is_last)
//                                adds the pairs of a run of 2 * kPixels pixels, or if it `starts`, sets the
//                                sums. It may read on into the next run, or if it `is_last`, the one before
//   join_pixel_pairs(a, b)       the sums of neighbours in `a` followed by `b`, none negative
//   store_pixels<T, Shift>(target, a, b)
//                                2 * kPixels pixels of sum / 2^Shift, ties up, counted from T's lowest value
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

template <class T, int Channels>
PYACL_INLINE void add_pixel_pairs(PixelSums<Channels>& sums, const std::byte* bytes, bool starts, bool) {
  const auto channels = load_channels<Channels>(bytes);
  PYACL_UNROLL
  for (int c = 0; c < Channels; ++c)
    sums.parts[c] = starts ? sum_pairs<T>(channels.val[c]) : add_pairs<T>(sums.parts[c], channels.val[c]);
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
    channels[c] = vrshrn_high_n_u16(vrshrn_n_u16(a.parts[c], Shift), b.parts[c], Shift) ^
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

template <class T, int Channels>
PYACL_INLINE void add_pixel_pairs(PixelSums<Channels>& sums, const std::byte* bytes, bool starts,
                                  bool is_last) {
  constexpr int back = Channels == 3 ? kVectorBytes / 4 : 0;
  auto words = load_as<Vec<int32_t> >(bytes - is_last * back);
  if constexpr (Channels == 3)
    words = is_last ? shuffle<picks::open_groups<back / 4> >(words, words)
                    : shuffle<picks::open_groups<0> >(words, words);
  const auto paired = shuffle<picks::pair_pixels<Channels> >(as<uint8_t>(words), as<uint8_t>(words));
  sums.parts[0] = starts ? sum_pairs<T>(paired) : add_pairs<T>(sums.parts[0], paired);
}

template <int Channels>
PYACL_INLINE PixelSums<Channels> join_pixel_pairs(PixelSums<Channels> a, const PixelSums<Channels>& b) {
  using Pixel = std::make_unsigned_t<SignedOfSize<2 * PixelSums<Channels>::kRoom> >;  // no sum carries
  return {as<uint16_t>(pairwise_add(as<Pixel>(a.parts[0]), as<Pixel>(b.parts[0])))};
}

template <class T, int Shift, int Channels>
PYACL_INLINE void store_pixels(std::byte* target, const PixelSums<Channels>& a,
                               const PixelSums<Channels>& b) {
  const auto shifted = [](Vec<uint16_t> sums)
                           PYACL_INLINED { return (sums + uint16_t{1 << Shift >> 1}) >> Shift; };
  const auto bytes =
      narrow<uint8_t>(shifted(a.parts[0]), shifted(b.parts[0])) ^ uint8_t(std::is_signed_v<T> << 7);
  if constexpr (Channels == 3) {
    const auto words = as<int32_t>(shuffle<picks::close_pixels>(bytes, bytes));
    store_partial(target, shuffle<picks::close_groups>(words, words), kVectorBytes / 4 * 3);
  } else {
    store(target, bytes);
  }
}

#endif

}  // namespace pyacl::cpu::PYACL_TARGET
