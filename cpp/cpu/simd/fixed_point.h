// The fixed-point instructions of the 8-bit scale. Taps go two at a time, and `Half`
// is the low or the high half of each group.
//
//   pair_up(a, b)                      two taps of bytes or words, ready to be multiplied
//   widen<Half>(byte_pairs)            as word pairs
//   byte_weights, word_weights(cell)   the two weights of a pair, for every element
//   dot<Half>(sum, pairs, weights)     sum + a * weight_a + b * weight_b, twice as wide as the taps.
//                                      Bytes count as kPixelOffset less than they are
//   dot_picked(sum, picked, weights)   the same for one vector that holds both taps, and weights of each
//                                      output's own. picked_byte(output, tap) is their place in a group
//   picked_tap<Tap>(picked)            128 times that tap of each output
//   add_rounded(sum, a, b)             sum + ((a * b + 2^14) >> 15)
//   rounded_product(a, b)              the same without a sum
//   add_long<Phase>(sum, ints, weight) sum + weight * the even (0) or odd (1) lanes of `ints`, in 64 bits
//   pack(low, high)                    in each group, both at half the size, saturated as signed
//   pack_levels<Shift>(low, high)      the same for words >> Shift, saturated as unsigned
//   pick_more(picked, windows, ...)    fills in bytes that an earlier lookup_groups left 0
#pragma once

#if defined(PYACL_TARGET_NEON)
#include "cpu/simd/fixed_point_neon.h"
#elif defined(PYACL_TARGET_X86)
#include "cpu/simd/fixed_point_x86.h"
#endif
