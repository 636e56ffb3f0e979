// Makes a cooperative matrix of A or B from the four words that a lane has for it, where the layout is known.
//
// Generated: BYTES.

// Where a lane's 8 elements lie in a matrix of 16 x 16, with c = 2 * place_in_row():
//
//                   column c  c + 1  c + 8  c + 9
//   upper row              0      1      4      5
//   lower row              2      3      6      7
//
// Some drivers exchange 2 and 3 with 4 and 5, which is to swap the two high bits of the element's number.
#define ELEMENT(i, exchanged) ((exchanged) != 0 ? (i) & 1u | (i) >> 1 & 2u | (i) << 1 & 4u : (i))

#ifdef BYTES
// NVIDIA's compiler takes each word apart and puts it together again, in 6 instructions. Any other spelling takes 9 or more,
// as does a matrix that was not cleared first.
#define FILL(fragment, words, exchanged) \
  UNROLL for (uint e = 0u; e < 16u; e++) \
    fragment[ELEMENT(e / 2u, exchanged) * 2u + e % 2u] = int8_t(words[e / 4u] >> e % 4u * 8u)
#else
#define FILL(fragment, words, exchanged) \
  UNROLL for (uint e = 0u; e < 8u; e++)  \
    fragment[ELEMENT(e, exchanged)] = unpackFloat2x16(words[e / 2u])[e % 2u]
#endif
