// One or more reductions along each of ROWS rows of LENGTH items, and then a result for each row, or for each
// item. A team of TEAM invocations, TEAM_STRIDE apart, shares each row, and combines its partial results in
// shared memory, or with SHUFFLES within its subgroup. An item is LANES elements: of one row, or of ROW_LANES rows that
// lie side by side. A reduction's load function may use the totals of those before it.
//
// Generated: ROWS, LENGTH, TEAM, TEAM_STRIDE, LANES, ROW_LANES, STORES_ITEMS, TURNS_UNROLL, SHUFFLES, VALUE (the
// type), and REDUCTIONS, which is a REDUCE for each, with its load function. hold() loads what store() needs besides the
// totals.

const uint TURNS = DIV_UP(LENGTH, TEAM), RADIX = TEAM > 64u ? 16u : min(TEAM, 8u);
shared VALUE partial[ROW_LANES][THREADS];

#if TURNS_UNROLL
#define EACH_TURN UNROLL for (uint turn = 0u; turn < TURNS; turn++)
#else
#define EACH_TURN for (uint turn = 0u; turn < TURNS; turn++)
#endif
#define EACH_ROW_LANE UNROLL for (uint lane = 0u; lane < ROW_LANES; lane++)

// Combines the partial results of `count` members, `apart` from one another, from invocation `first` on.
#define COLLECT(total, combine, first, count, apart)                          \
  EACH_ROW_LANE {                                                             \
    total[lane] = partial[lane][first];                                       \
    UNROLL for (uint i = 1u; i < count; i++)                                  \
      total[lane] = combine(total[lane], partial[lane][first + i * apart * TEAM_STRIDE]); \
  }

#ifdef SHUFFLES
#define JOIN_TEAM(stage, combine)                                             \
  UNROLL for (uint apart = 1u; apart < TEAM; apart *= 2u) {                   \
    VALUE other = subgroupShuffleXor(totals[stage][0], apart);                \
    totals[stage][0] = combine(totals[stage][0], other);                      \
  }
#else
#define JOIN_TEAM(stage, combine)                                             \
  if (TEAM > 1u) {                                                            \
    if (stage > 0)                                                            \
      barrier();                                                              \
    EACH_ROW_LANE partial[lane][thread] = totals[stage][lane];                \
    barrier();                                                                \
    if (TEAM > RADIX) {                                                       \
      if (member < RADIX) {                                                   \
        COLLECT(totals[stage], combine, thread, TEAM / RADIX, RADIX)          \
        EACH_ROW_LANE partial[lane][thread] = totals[stage][lane];            \
      }                                                                       \
      barrier();                                                              \
    }                                                                         \
    if (stage + 1 < totals.length() || STORES_ITEMS != 0 || member == 0u) {   \
      COLLECT(totals[stage], combine, thread - member * TEAM_STRIDE, RADIX, 1u) \
    }                                                                         \
  }
#endif

#define REDUCE(stage, load, combine, identity)                                \
  EACH_ROW_LANE totals[stage][lane] = identity;                               \
  EACH_TURN {                                                                 \
    uint item = turn * TEAM + member;                                         \
    VALUE values[LANES] = load(row, LIMITED(item, LENGTH, TEAM));             \
    UNROLL for (uint i = 0u; i < LANES; i++)                                  \
      totals[stage][i % ROW_LANES] =                                          \
          combine(totals[stage][i % ROW_LANES], (WITHIN(item, LENGTH, TEAM) ? values[i] : identity)); \
  }                                                                           \
  JOIN_TEAM(stage, combine)

void main()
{
  uint thread = gl_LocalInvocationID.x, member = thread / TEAM_STRIDE % TEAM;
  uint own_row = workgroup_index() * (THREADS / TEAM) + (TEAM_STRIDE == 1u ? thread / TEAM : thread % TEAM_STRIDE);
  if (workgroup_index() >= WORKGROUPS)
    return;
  uint row = LIMITED(own_row, ROWS, THREADS / TEAM);
  Held first = hold(row, STORES_ITEMS != 0 ? min(member, LENGTH - 1u) : 0u);

  REDUCTIONS

  if (own_row >= ROWS)
    return;
#if STORES_ITEMS
  EACH_TURN {
    uint item = turn * TEAM + member;
    if (WITHIN(item, LENGTH, TEAM))
      store(row, item, TURNS == 1u ? first : hold(row, item));
  }
#else
  if (member == 0u)
    store(row, 0u, first);
#endif
}
