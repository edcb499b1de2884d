// Unpool, in three steps without a race. `claims` starts as zeros before CHECK and again before CLAIM.
//   CHECK   claims[0] becomes the complement of the first element whose index is out of range
//   CLAIM   each output gets the number, counted from 1, of the last element that points at it
//   FETCH   each output takes the element that claimed it, or zero

enum Step { CHECK, CLAIM, FETCH };

// `claims` is the output itself where its elements have 32 bits.
KERNEL void run(GLOBAL const In* input, GLOBAL const long* indices, GLOBAL uint* claims, GLOBAL Out* output,
                Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  if (STEP == FETCH) {
    const uint claim = claims[item];
    output[item] = claim ? input[claim - 1] : 0;
  } else if ((ulong)indices[item] >= (ulong)POSITIONS) {
    if (STEP == CHECK) atomic_max(claims, ~(uint)item);
  } else if (STEP == CLAIM) {
    Index outer = item;
    const Index channel = take(&outer, INNER);
    take(&outer, INPUT_POSITIONS);
    atomic_max(claims + ((outer * POSITIONS + (Index)indices[item]) * INNER + channel), (uint)item + 1);
  }
}
