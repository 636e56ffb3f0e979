#include "passes/regions.h"

#include "base/numbers.h"
#include "ir/fold.h"

enum { CHANNELS = 1, ROWS = 2 };

static gint64 end_of(const XpuRegion *region, int axis)
{
  return region->start[axis] + region->shape.dims[axis];
}

static void set_range(XpuRegion *region, int axis, gint64 start, gint64 end)
{
  region->start[axis] = start;
  region->shape.dims[axis] = MAX(end - start, 0);
}

static void copy_range(XpuRegion *to, int axis, const XpuRegion *from, int from_axis)
{
  set_range(to, axis, from->start[from_axis], end_of(from, from_axis));
}

gboolean xpu_region_equal(const XpuRegion *a, const XpuRegion *b)
{
  return xpu_shape_equal(&a->shape, &b->shape) &&
         !memcmp(a->start, b->start, a->shape.rank * sizeof *a->start);
}

XpuRegion xpu_region_common(const XpuRegion *a, const XpuRegion *b)
{
  XpuRegion common = *a;
  for (int i = 0; i < a->shape.rank; i++)
    set_range(&common, i, MAX(a->start[i], b->start[i]), MIN(end_of(a, i), end_of(b, i)));
  return common;
}

XpuRegion xpu_region_around(const XpuRegion *a, const XpuRegion *b)
{
  XpuRegion both = *a;
  for (int i = 0; i < a->shape.rank; i++)
    set_range(&both, i, MIN(a->start[i], b->start[i]), MAX(end_of(a, i), end_of(b, i)));
  return both;
}

XpuRegion xpu_region_half(const XpuRegion *region, int axis, int half)
{
  XpuRegion part = *region;
  gint64 middle = region->start[axis] + xpu_div_up(region->shape.dims[axis], 2);
  set_range(&part, axis, half ? middle : region->start[axis], half ? end_of(region, axis) : middle);
  return part;
}

XpuNode *xpu_region_crop(XpuIr *ir, XpuNode *x, const XpuRegion *held, const XpuRegion *wanted)
{
  XpuViewAxis axes[XPU_MAX_RANK] = {0};
  for (int i = 0; i < held->shape.rank; i++)
    axes[i] = (XpuViewAxis){i, wanted->start[i] - held->start[i], 1};
  return xpu_build_view(ir, x, &wanted->shape, axes);
}

static gint64 common_divisor(gint64 a, gint64 b)
{
  return b ? common_divisor(b, a % b) : a;
}

/* A reshape can be cut along an axis only where the input has one with as many elements before it, and then
 * only into parts that both are made of. Returns how many those are, and that axis of the input. */
static gint64 count_shared_parts(const XpuNode *reshape, int axis, int *source_axis)
{
  const XpuShape *from = &reshape->inputs[0]->shape;
  for (*source_axis = 0; *source_axis < from->rank; ++*source_axis)
    if (from->dims[*source_axis] > 1 &&
        xpu_shape_product(from, 0, *source_axis) == xpu_shape_product(&reshape->shape, 0, axis))
      return common_divisor(from->dims[*source_axis], reshape->shape.dims[axis]);
  return 1;
}

/* A region begins and ends at multiples of this. */
static gint64 grain_of(const XpuNode *node, int axis)
{
  gint64 whole = node->shape.dims[axis];
  switch (node->kind) {
  case XPU_NODE_RESHAPE: return whole / count_shared_parts(node, axis, &(int){0});
  case XPU_NODE_CONV: return axis == CHANNELS && node->window.groups > 1 ? whole / node->window.groups : 1;
  case XPU_NODE_SOFTMAX: return node->reduced_axes >> axis & 1 ? whole : 1;
  case XPU_NODE_MERGE:
  case XPU_NODE_SUPPRESS: return axis == 0 ? 1 : whole;
  case XPU_NODE_SCATTER: return axis == 0 ? whole : 1;
  default: return 1;
  }
}

static gboolean has_window(const XpuNode *node)
{
  return node->kind == XPU_NODE_CONV || node->kind == XPU_NODE_POOL;
}

XpuRegion xpu_region_widen(const XpuNode *node, const XpuRegion *wanted)
{
  XpuRegion region = *wanted;
  for (int i = 0; i < node->shape.rank; i++) {
    gint64 grain = grain_of(node, i), start = wanted->start[i] / grain * grain;
    /* A first window that began beyond the input would need a negative padding. */
    if (has_window(node) && i >= ROWS)
      start = MIN(start, MAX(node->inputs[0]->shape.dims[i] - 1 + node->window.pad[i - ROWS], 0) /
                             node->window.stride[i - ROWS]);
    set_range(&region, i, start, xpu_round_up(end_of(wanted, i), grain));
  }
  return region;
}

static void read_by_view(const XpuNode *node, const XpuRegion *region, XpuRegion *read)
{
  for (int i = 0; i < read->shape.rank; i++) {
    const XpuViewAxis *view = &node->view[i];
    gint64 first = view->start + (view->axis < 0 ? 0 : view->step * region->start[view->axis]);
    gint64 last = first + (view->axis < 0 ? 0 : view->step * (region->shape.dims[view->axis] - 1));
    set_range(read, i, MIN(first, last), MAX(first, last) + 1);
  }
}

static void read_by_reshape(const XpuNode *node, const XpuRegion *region, XpuRegion *read)
{
  for (int i = 0; i < node->shape.rank; i++) {
    int axis;
    if (count_shared_parts(node, i, &axis) == 1)
      continue;
    gint64 made = node->shape.dims[i], taken = read->shape.dims[axis];
    set_range(read, axis, region->start[i] * taken / made, end_of(region, i) * taken / made);
  }
}

static void read_by_concat(const XpuNode *node, const XpuRegion *region, guint input, XpuRegion *read)
{
  XpuRegion moved = *region;
  for (guint i = 0; i < input; i++)
    moved.start[node->axis] -= node->inputs[i]->shape.dims[node->axis];
  *read = xpu_region_common(read, &moved);
}

static gboolean has_known_indices(const XpuNode *node)
{
  return node->kind == XPU_NODE_GATHER && node->inputs[1]->kind == XPU_NODE_CONSTANT;
}

static gint64 known_index(const XpuNode *gather, gint64 at)
{
  gint64 index = gather->inputs[1]->value->ints[at], length = gather->inputs[0]->shape.dims[gather->axis];
  return CLAMP(index < 0 ? index + length : index, 0, length - 1);
}

static void read_by_gather(const XpuNode *node, const XpuRegion *region, XpuRegion *read)
{
  gint64 least = G_MAXINT64, most = 0;
  for (int i = 0; i < read->shape.rank; i++)
    if (i != node->axis)
      copy_range(read, i, region, i);
  if (!has_known_indices(node))
    return;
  for (gint64 at = region->start[node->axis]; at < end_of(region, node->axis); at++) {
    least = MIN(least, known_index(node, at));
    most = MAX(most, known_index(node, at));
  }
  set_range(read, node->axis, least, most + 1);
}

/* Where the region's first window begins in the input, which may be in the padding. */
static gint64 first_tap(const XpuNode *node, const XpuRegion *region, int side)
{
  return region->start[ROWS + side] * node->window.stride[side] - node->window.pad[side];
}

static void read_by_window(const XpuNode *node, const XpuRegion *region, XpuRegion *read)
{
  const XpuWindow *window = &node->window;
  copy_range(read, 0, region, 0);
  if (node->kind == XPU_NODE_POOL) {
    copy_range(read, CHANNELS, region, CHANNELS);
  } else if (window->groups > 1) {
    gint64 made = node->shape.dims[CHANNELS], taken = read->shape.dims[CHANNELS];
    set_range(read, CHANNELS, region->start[CHANNELS] * taken / made,
              end_of(region, CHANNELS) * taken / made);
  }
  for (int side = 0; side < 2; side++) {
    gint64 first = first_tap(node, region, side), length = read->shape.dims[ROWS + side];
    gint64 last = first + (region->shape.dims[ROWS + side] - 1) * window->stride[side] +
                  (window->size[side] - 1) * window->dilation[side];
    set_range(read, ROWS + side, CLAMP(first, 0, length - 1), CLAMP(last, 0, length - 1) + 1);
  }
}

static void read_by_matmul(const XpuRegion *region, guint input, XpuRegion *read)
{
  int rank = read->shape.rank;
  for (int i = 0; i < rank - 2; i++)
    copy_range(read, i, region, i);
  copy_range(read, rank - 2 + (int)input, region, region->shape.rank - 2 + (int)input);
}

XpuRegion xpu_region_of_input(const XpuNode *node, const XpuRegion *region, guint input)
{
  XpuRegion read = xpu_region_whole(node->inputs[input]);
  switch (node->kind) {
  case XPU_NODE_VIEW: read_by_view(node, region, &read); break;
  case XPU_NODE_RESHAPE: read_by_reshape(node, region, &read); break;
  case XPU_NODE_CONCAT: read_by_concat(node, region, input, &read); break;
  case XPU_NODE_MATMUL: read_by_matmul(region, input, &read); break;
  case XPU_NODE_GATHER:
    if (input == 0)
      read_by_gather(node, region, &read);
    else
      copy_range(&read, 0, region, node->axis);
    break;
  case XPU_NODE_CONV:
  case XPU_NODE_POOL:
    if (input == 0)
      read_by_window(node, region, &read);
    else
      copy_range(&read, 0, region, CHANNELS);
    break;
  case XPU_NODE_REDUCE:
    for (int i = 0; i < read.shape.rank; i++)
      if (!(node->reduced_axes >> i & 1))
        copy_range(&read, i, region, i);
    break;
  case XPU_NODE_MERGE:
  case XPU_NODE_SUPPRESS:
    if (read.shape.rank > 0)
      copy_range(&read, 0, region, 0);
    break;
  case XPU_NODE_SCATTER:
    if (read.shape.rank > 1)
      copy_range(&read, 1, region, 1);
    break;
  default: return *region;
  }
  return read;
}

static XpuNode *build_view(XpuIr *ir, const XpuNode *node, const XpuRegion *region, XpuNode *source)
{
  XpuRegion read = xpu_region_of_input(node, region, 0);
  XpuViewAxis axes[XPU_MAX_RANK] = {0};
  for (int i = 0; i < read.shape.rank; i++) {
    axes[i] = node->view[i];
    axes[i].start += (axes[i].axis < 0 ? 0 : axes[i].step * region->start[axes[i].axis]) - read.start[i];
  }
  return xpu_build_view(ir, source, &region->shape, axes);
}

static XpuNode *build_moved_indices(XpuIr *ir, const XpuNode *gather, const XpuRegion *region)
{
  gint64 least = xpu_region_of_input(gather, region, 0).start[gather->axis];
  g_autoptr(XpuTensor) indices =
      xpu_fold_new_tensor(ir, XPU_TYPE_INT32, &XPU_SHAPE(region->shape.dims[gather->axis]));
  for (gint64 i = 0; indices && i < indices->count; i++)
    indices->ints[i] = known_index(gather, region->start[gather->axis] + i) - least;
  return xpu_build_constant(ir, indices);
}

XpuNode *xpu_region_build(XpuIr *ir, const XpuNode *node, const XpuRegion *region, XpuNode **inputs,
                          guint n_inputs)
{
  if (node->kind == XPU_NODE_VIEW)
    return build_view(ir, node, region, inputs[0]);
  if (node->kind == XPU_NODE_RESHAPE)
    return xpu_build_reshape(ir, inputs[0], &region->shape);
  if (node->kind == XPU_NODE_CONCAT)
    return xpu_build_concat(ir, inputs, n_inputs, node->axis);
  if (has_known_indices(node))
    return xpu_build_gather(ir, inputs[0], build_moved_indices(ir, node, region), node->axis);
  XpuNode draft = *node;
  draft.shape = region->shape;
  for (int side = 0; has_window(node) && side < 2; side++)
    draft.window.pad[side] = MAX(-first_tap(node, region, side), 0);
  if (node->kind == XPU_NODE_CONV && node->window.groups > 1)
    draft.window.groups = region->shape.dims[CHANNELS] / grain_of(node, CHANNELS);
  return xpu_build_like(ir, &draft, inputs, n_inputs);
}
