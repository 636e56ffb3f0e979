/* A tree of bounding boxes. Each node is a range of the items, and is halved across its longer side. */
#include "tracking/boxes.h"

#include <stdlib.h>

enum { LEAF_ITEMS = 16 };

typedef struct {
  XpuBox box;
  guint number;
} Item;

struct XpuBoxIndex {
  Item *items;
  guint count;
  XpuBox *bounds; /* by node: 1 is the root, and N has 2N and 2N + 1 */
  GArray *found;
};

double xpu_box_shared_area(XpuBox a, XpuBox b)
{
  double width = MIN(a.x + a.width, b.x + b.width) - MAX(a.x, b.x);
  double height = MIN(a.y + a.height, b.y + b.height) - MAX(a.y, b.y);
  return width > 0 && height > 0 ? width * height : 0;
}

double xpu_box_overlap(XpuBox a, XpuBox b)
{
  double shared = xpu_box_shared_area(a, b);
  return shared > 0 ? shared / (a.width * a.height + b.width * b.height - shared) : 0;
}

static int order_of(double a, double b)
{
  return (a > b) - (a < b);
}

static int by_x(const void *a, const void *b)
{
  return order_of(((const Item *)a)->box.x, ((const Item *)b)->box.x);
}

static int by_y(const void *a, const void *b)
{
  return order_of(((const Item *)a)->box.y, ((const Item *)b)->box.y);
}

static int by_number(gconstpointer a, gconstpointer b)
{
  return order_of(*(const guint *)a, *(const guint *)b);
}

static XpuBox join(XpuBox a, XpuBox b)
{
  double x = MIN(a.x, b.x), y = MIN(a.y, b.y);
  return (XpuBox){x, y, MAX(a.x + a.width, b.x + b.width) - x, MAX(a.y + a.height, b.y + b.height) - y};
}

static gboolean touch(const XpuBox *a, const XpuBox *b)
{
  return a->x <= b->x + b->width && b->x <= a->x + a->width && a->y <= b->y + b->height &&
         b->y <= a->y + a->height;
}

static void build(XpuBoxIndex *index, gsize node, Item *items, guint count)
{
  XpuBox bounds = items[0].box;
  for (guint i = 1; i < count; i++)
    bounds = join(bounds, items[i].box);
  index->bounds[node] = bounds;
  if (count <= LEAF_ITEMS)
    return;
  qsort(items, count, sizeof *items, bounds.width > bounds.height ? by_x : by_y);
  build(index, 2 * node, items, count / 2);
  build(index, 2 * node + 1, items + count / 2, count - count / 2);
}

XpuBoxIndex *xpu_box_index_new(const XpuBox *boxes, guint count)
{
  XpuBoxIndex index = {.items = g_new(Item, count + 1),
                       .count = count,
                       .bounds = g_new(XpuBox, 4 * ((gsize)count / LEAF_ITEMS + 1)),
                       .found = g_array_new(FALSE, FALSE, sizeof(guint))};
  for (guint i = 0; i < count; i++)
    index.items[i] = (Item){boxes[i], i};
  if (count)
    build(&index, 1, index.items, count);
  return g_memdup2(&index, sizeof index);
}

void xpu_box_index_free(XpuBoxIndex *index)
{
  if (!index)
    return;
  g_free(index->items);
  g_free(index->bounds);
  g_array_unref(index->found);
  g_free(index);
}

static void search(XpuBoxIndex *index, gsize node, const Item *items, guint count, const XpuBox *box)
{
  if (!count || !touch(&index->bounds[node], box))
    return;
  if (count > LEAF_ITEMS) {
    search(index, 2 * node, items, count / 2, box);
    search(index, 2 * node + 1, items + count / 2, count - count / 2, box);
    return;
  }
  for (guint i = 0; i < count; i++)
    if (touch(&items[i].box, box))
      g_array_append_val(index->found, items[i].number);
}

const GArray *xpu_box_index_find(XpuBoxIndex *index, const XpuBox *box)
{
  g_array_set_size(index->found, 0);
  search(index, 1, index->items, index->count, box);
  g_array_sort(index->found, by_number);
  return index->found;
}
