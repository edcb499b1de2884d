// Values between two passes, in local memory or in scratch. Fixed point takes 16 bits where they are enough.

#if HOLDS_SHORTS
typedef short Held;
#else
typedef Value Held;
#endif

#define HELD_PER_PACK (PACK_BYTES / (int)sizeof(Held))

typedef union {
  Pack pack;
  Held values[HELD_PER_PACK];
} HeldPack;

// `pack` is how many of the `lanes` one aligned access can take. A load exchanges packs by `twist`.
#define DEFINE_HELD_ACCESS(name, SPACE)                                                                  \
  INLINE void load_held_##name(Value* values, SPACE const Held* from, int lanes, int pack, int twist) {  \
    pack = LEAST(pack, HELD_PER_PACK);                                                                   \
    HeldPack loaded = {{{0}}};                                                                           \
    FOR_EACH (i, lanes, MOST_LANES) {                                                                    \
      if (pack > 1 && i % pack == 0) loaded.pack = load_##name(from + (i ^ twist), pack * sizeof(Held)); \
      values[i] = pack > 1 ? loaded.values[i % pack] : from[i];                                          \
    }                                                                                                    \
  }                                                                                                      \
  INLINE void store_held_##name(SPACE Held* to, const Value* values, int lanes, int pack) {              \
    pack = LEAST(pack, HELD_PER_PACK);                                                                   \
    HeldPack stored = {{{0}}};                                                                           \
    FOR_EACH (i, lanes, MOST_LANES) {                                                                    \
      stored.values[i % pack] = values[i];                                                               \
      if (pack == 1) to[i] = values[i];                                                                  \
      if (pack > 1 && (i + 1) % pack == 0)                                                               \
        store_##name(to + i + 1 - pack, pack * sizeof(Held), stored.pack);                               \
    }                                                                                                    \
  }
DEFINE_HELD_ACCESS(global, GLOBAL)
DEFINE_HELD_ACCESS(local, LOCAL)
