// Sums of neighbouring pixels of 1 to 4 bytes, in 16-bit lanes that lie as suits the instruction set.
//
//   PixelSums<Channels>          kPixels sums, in kParts vectors
//   add_pixel_pairs<T>(sums, bytes, starts, is_last)
//                                adds the pairs of a run of 2 * kPixels pixels, or if it `starts`, sets the
//                                sums. It may read on into the next run, or if it `is_last`, the one before
//   add_pixel_triples(sums, bytes, sign, starts, is_last)
//                                the same for a run of 3 / 2 * kPixels pixels with a zero after each three.
//                                Bytes are xored with `sign`, and then unsigned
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
PYACL_INLINE void add_pixel_triples(PixelSums<Channels>& sums, const std::byte* bytes, uint8_t sign,
                                    bool starts, bool is_last) {
  constexpr Bytes16 kPicks{0, 1, 2, 128, 3, 4, 5, 128, 6, 7, 8, 128, 9, 10, 11, 128};
  const uint8_t back = is_last ? 4 : 0;
  const auto channels = load_channels<Channels>(bytes - back * Channels);
  PYACL_UNROLL
  for (int c = 0; c < Channels; ++c) {
    const Vec<uint8_t> opened = lookup_groups(channels.val[c] ^ sign, kPicks + back);
    sums.parts[c] = starts ? sum_pairs<uint8_t>(opened) : add_pairs<uint8_t>(sums.parts[c], opened);
  }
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

// A group takes `Bytes` of triples, from the word in which they begin, `Back` bytes into the vector.
template <int Bytes, int Back>
constexpr int open_triples(int word, int words) {
  return ((Back + word / 4 * Bytes) / 4 + word % 4) % words;
}

// Then it pairs their pixels, and each third with a zero.
template <int Channels, int Bytes, int Back, size_t... Byte>
constexpr Vec<uint8_t> pair_triples(std::index_sequence<Byte...>) {
  const auto pick = [](int byte) {
    constexpr int pair = 2 * PixelSums<Channels>::kRoom;
    const int place = byte % kGroupBytes, pixel = place / pair * 2 + place % 2, channel = place % pair / 2;
    if (pixel % 4 == 3 || channel == Channels) return 128;
    return (Back + byte / kGroupBytes * Bytes) % 4 + (pixel - pixel / 4) * Channels + channel;
  };
  return Vec<uint8_t>{uint8_t(pick(Byte))...};
}

// The way back from open_groups, in two steps:  r g b . r g b . ...  ->  r g b r g b ...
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
PYACL_INLINE void add_pixel_triples(PixelSums<Channels>& sums, const std::byte* bytes, uint8_t sign,
                                    bool starts, bool is_last) {
  constexpr int kBytes = Channels == 3 ? 9 : 12;  // of a group
  const auto paired = [&](auto back) PYACL_INLINED {
    constexpr auto kPicks =
        picks::pair_triples<Channels, kBytes, back>(std::make_index_sequence<kVectorBytes>());
    const auto words = as<int32_t>(load_as<Vec<uint8_t> >(bytes - back) ^ sign);
    return lookup_groups(as<uint8_t>(shuffle<picks::open_triples<kBytes, back> >(words, words)), kPicks);
  };
  const Vec<uint8_t> pairs = is_last ? paired(std::integral_constant<int, kVectorBytes - kGroups * kBytes>{})
                                     : paired(std::integral_constant<int, 0>{});
  sums.parts[0] = starts ? sum_pairs<uint8_t>(pairs) : add_pairs<uint8_t>(sums.parts[0], pairs);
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
