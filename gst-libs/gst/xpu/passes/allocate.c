/* Largest first, each allocation takes the lowest gap among the allocations that are alive at the same time.
 * A segment tree over the levels finds those without looking at the others. */
#include "base/numbers.h"
#include "passes/passes.h"

enum { CACHE_LINE_BYTES = 128 };
/* Where thousands of allocations are alive at once, trying every gap would be quadratic. */
enum { MAX_GAPS_TRIED = 128 };

typedef struct {
  gint64 start, end;
} Range;

/* A span of levels. Each list is of Range, in order and with neighbours joined, or is NULL. */
typedef struct {
  GArray *throughout; /* taken by allocations that live through all of this span, but not its parent */
  GArray *sometime;   /* taken by those, and by all that are listed further down */
} Span;

typedef struct {
  Span *spans;                 /* span i has the halves 2i and 2i + 1 */
  int first_level, last_level; /* of the allocation that is being placed */
  GPtrArray *taken;            /* the lists that it must keep clear of */
  GPtrArray *takes;            /* GArray **: the lists that it will join */
} Tree;

/* The first range that ends after @at. */
static guint find_after(const GArray *ranges, gint64 at)
{
  guint low = 0, high = ranges->len;
  while (low < high) {
    guint middle = (low + high) / 2;
    if (g_array_index(ranges, Range, middle).end > at)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

static void take(GArray **list, Range range)
{
  GArray *ranges = *list = *list ? *list : g_array_new(FALSE, FALSE, sizeof(Range));
  guint first = find_after(ranges, range.start - 1), end = first;
  for (; end < ranges->len && g_array_index(ranges, Range, end).start <= range.end; end++)
    range = (Range){MIN(range.start, g_array_index(ranges, Range, end).start),
                    MAX(range.end, g_array_index(ranges, Range, end).end)};
  g_array_remove_range(ranges, first, end - first);
  g_array_insert_val(ranges, first, range);
}

static void find_lists(Tree *tree, gsize index, int first, int last)
{
  if (last < tree->first_level || tree->last_level < first)
    return;
  Span *span = &tree->spans[index];
  gboolean covers = tree->first_level <= first && last <= tree->last_level;
  GArray *taken = covers ? span->sometime : span->throughout;
  if (taken)
    g_ptr_array_add(tree->taken, taken);
  g_ptr_array_add(tree->takes, &span->sometime);
  if (covers) {
    g_ptr_array_add(tree->takes, &span->throughout);
    return;
  }
  find_lists(tree, 2 * index, first, (first + last) / 2);
  find_lists(tree, 2 * index + 1, (first + last) / 2 + 1, last);
}

static gint64 top_of(const GPtrArray *lists)
{
  gint64 top = 0;
  for (guint i = 0; i < lists->len; i++) {
    const GArray *ranges = lists->pdata[i];
    top = MAX(top, g_array_index(ranges, Range, ranges->len - 1).end);
  }
  return top;
}

static gint64 lowest_gap(const GPtrArray *lists, gint64 offset, gint64 bytes)
{
  for (guint i = 0, n_clear = 0, n_tried = 0; n_clear < lists->len; i = (i + 1) % lists->len, n_clear++) {
    const GArray *ranges = lists->pdata[i];
    for (guint at = find_after(ranges, offset);
         at < ranges->len && g_array_index(ranges, Range, at).start < offset + bytes; at++) {
      if (++n_tried > MAX_GAPS_TRIED)
        return top_of(lists);
      offset = g_array_index(ranges, Range, at).end;
      n_clear = 0;
    }
  }
  return offset;
}

static int largest_first(gconstpointer a, gconstpointer b)
{
  gint64 x = (*(XpuAllocation *const *)a)->bytes, y = (*(XpuAllocation *const *)b)->bytes;
  return (x < y) - (x > y);
}

/* Those of one size then never take more places than are alive at once. */
static int largest_then_earliest(gconstpointer a, gconstpointer b)
{
  int order = largest_first(a, b);
  return order ? order
               : (*(XpuAllocation *const *)a)->first_level - (*(XpuAllocation *const *)b)->first_level;
}

/* In the order of @allocations. Returns the arena's size. */
static gint64 place(const XpuPlan *plan, const GPtrArray *allocations)
{
  gint64 arena_bytes = 0;
  gint64 alignment = MAX(plan->limits.binding_alignment, CACHE_LINE_BYTES), guard = plan->options.guard_bytes;
  gsize n_spans = 4 * ((gsize)plan->n_levels + 1);
  g_autofree Span *spans = g_new0(Span, n_spans);
  for (guint i = 0; i < allocations->len; i++) {
    XpuAllocation *allocation = allocations->pdata[i];
    if (allocation->kind != XPU_ALLOCATION_ARENA)
      continue;
    g_autoptr(GPtrArray) taken = g_ptr_array_new(), takes = g_ptr_array_new();
    Tree tree = {spans, guard ? 0 : allocation->first_level, guard ? 0 : allocation->last_level, taken,
                 takes};
    find_lists(&tree, 1, 0, plan->n_levels);
    gint64 room = xpu_round_up(allocation->bytes + guard, alignment);
    allocation->offset = lowest_gap(taken, xpu_round_up(guard, alignment), room);
    for (guint j = 0; j < takes->len; j++)
      take(takes->pdata[j], (Range){allocation->offset, allocation->offset + room});
    arena_bytes = MAX(arena_bytes, allocation->offset + allocation->bytes + guard);
  }
  for (gsize i = 0; i < n_spans; i++) {
    g_clear_pointer(&spans[i].throughout, g_array_unref);
    g_clear_pointer(&spans[i].sometime, g_array_unref);
  }
  return arena_bytes;
}

/* Neither order of equals is always the better one for the smaller allocations that follow. */
void xpu_pass_allocate(XpuPlan *plan)
{
  g_autoptr(GPtrArray) earliest = g_ptr_array_new();
  g_ptr_array_extend(earliest, plan->allocations, NULL, NULL);
  g_ptr_array_sort(earliest, largest_then_earliest);
  g_ptr_array_sort(plan->allocations, largest_first);
  gint64 other = place(plan, earliest);
  plan->arena_bytes = place(plan, plan->allocations);
  if (other < plan->arena_bytes)
    plan->arena_bytes = place(plan, earliest);
}
