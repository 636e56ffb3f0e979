/* Rewrites a graph so that no kernel binds more than the device can address.
 *
 * A node that is too large, or that reads too much, is halved until its pieces fit: into frames of a batch,
 * bands of rows or groups of channels, whichever best follows the pieces of its inputs. A piece gathers what
 * it reads from those with slices and a concat, so nothing is computed twice. The other passes then have a
 * band written straight into the concat that adds its halo, and only the halo's rows are copied.
 *
 * The graph's inputs and outputs stay in one buffer each, of which each kernel binds one stretch. */
#include "passes/passes.h"
#include "passes/regions.h"

enum { NO_AXIS = -1 };

/* A region of a tensor, which either a node holds or two halves do. */
typedef struct Piece Piece;
struct Piece {
  XpuRegion region;
  XpuNode *node;
  int axis;
  Piece *halves[2];
};

typedef struct {
  Piece *pieces;      /* NULL when the node stays as it is, or is a view */
  gboolean is_remade; /* a view of what is in pieces: it is made anew for each region that is read */
  GArray *fetched;    /* Piece, so that all who read one region share its node; or NULL */
} Value;

typedef struct {
  XpuIr *ir;
  gint64 most_bytes; /* of one piece */
  Value *values;     /* by id, for the nodes from before the pass */
  GPtrArray *pieces; /* all of them, to be freed */
} Splitter;

static Piece *piece_new(Splitter *splitter, const XpuRegion *region)
{
  Piece *piece = g_memdup2(&(Piece){*region}, sizeof *piece);
  g_ptr_array_add(splitter->pieces, piece);
  return piece;
}

static gboolean is_in_pieces(const Splitter *splitter, const XpuNode *node)
{
  return splitter->values[node->id].pieces || splitter->values[node->id].is_remade;
}

/* In fp32 and with any axis padded, since its layout is chosen later. */
static gboolean fits(const Splitter *splitter, const XpuRegion *region)
{
  gint64 count = xpu_region_count(region), most = count;
  for (int i = 0; count && i < region->shape.rank; i++)
    most = MAX(most, count / region->shape.dims[i] *
                         xpu_layout_padded_length(XPU_STORE_FLOAT32, region->shape.dims[i]));
  return 4 * most <= splitter->most_bytes;
}

/* Reading */

static XpuNode *assemble(Splitter *splitter, const Piece *piece, const XpuRegion *region);

static void list_parts(Splitter *splitter, const Piece *piece, int axis, const XpuRegion *region,
                       GPtrArray *parts)
{
  XpuRegion common = xpu_region_common(&piece->region, region);
  if (!xpu_region_count(&common))
    return;
  if (!piece->halves[0] || piece->axis != axis) {
    g_ptr_array_add(parts, assemble(splitter, piece, &common));
    return;
  }
  for (int half = 0; half < 2; half++)
    list_parts(splitter, piece->halves[half], axis, &common, parts);
}

static XpuNode *assemble(Splitter *splitter, const Piece *piece, const XpuRegion *region)
{
  if (!piece->halves[0])
    return xpu_region_crop(splitter->ir, piece->node, &piece->region, region);
  g_autoptr(GPtrArray) parts = g_ptr_array_new();
  list_parts(splitter, piece, piece->axis, region, parts);
  return xpu_build_concat(splitter->ir, (XpuNode **)parts->pdata, parts->len, piece->axis);
}

static XpuNode *compute(Splitter *splitter, const XpuNode *node, const XpuRegion *wanted);

/* A node that holds just this region of @node. */
static XpuNode *fetch(Splitter *splitter, XpuNode *node, const XpuRegion *region)
{
  Value *value = &splitter->values[node->id];
  XpuRegion whole = xpu_region_whole(node);
  if (!is_in_pieces(splitter, node) && xpu_region_equal(region, &whole))
    return node;
  value->fetched = value->fetched ? value->fetched : g_array_new(FALSE, FALSE, sizeof(Piece));
  for (guint i = 0; i < value->fetched->len; i++)
    if (xpu_region_equal(&g_array_index(value->fetched, Piece, i).region, region))
      return g_array_index(value->fetched, Piece, i).node;
  Piece fetched = {*region};
  if (value->is_remade)
    fetched.node = compute(splitter, node, region);
  else
    fetched.node = assemble(splitter, value->pieces ? value->pieces : &(Piece){whole, node}, region);
  g_array_append_val(value->fetched, fetched);
  return fetched.node;
}

static XpuNode *compute(Splitter *splitter, const XpuNode *node, const XpuRegion *wanted)
{
  XpuRegion region = xpu_region_widen(node, wanted);
  g_autoptr(GPtrArray) inputs = g_ptr_array_new();
  for (guint i = 0; i < node->n_inputs; i++) {
    XpuRegion read = xpu_region_of_input(node, &region, i);
    if (xpu_region_count(&read))
      g_ptr_array_add(inputs, fetch(splitter, node->inputs[i], &read));
  }
  XpuNode *result = xpu_region_build(splitter->ir, node, &region, (XpuNode **)inputs->pdata, inputs->len);
  return xpu_region_crop(splitter->ir, result, &region, wanted);
}

/* Choosing where to cut */

typedef struct {
  gint64 excess; /* the elements of the tensors that do not fit */
  double cost;   /* the elements that are read, counted up to twice where they are only part of a piece */
} Burden;

static double cost_of_reading(const Piece *piece, const XpuRegion *region)
{
  XpuRegion common = xpu_region_common(&piece->region, region);
  double count = (double)xpu_region_count(&common);
  if (count > 0 && piece->halves[0])
    return cost_of_reading(piece->halves[0], region) + cost_of_reading(piece->halves[1], region);
  return count * (2 - count / (double)xpu_region_count(&piece->region));
}

static void add_reading(const Splitter *splitter, const XpuNode *node, const XpuRegion *region,
                        Burden *burden)
{
  const Value *value = &splitter->values[node->id];
  if (!xpu_region_count(region))
    return;
  burden->excess += fits(splitter, region) ? 0 : xpu_region_count(region);
  if (value->is_remade) {
    XpuRegion read = xpu_region_of_input(node, region, 0);
    add_reading(splitter, node->inputs[0], &read, burden);
  } else {
    burden->cost += cost_of_reading(value->pieces ? value->pieces : &(Piece){xpu_region_whole(node)}, region);
  }
}

static Burden burden_of(const Splitter *splitter, const XpuNode *node, const XpuRegion *wanted)
{
  XpuRegion region = xpu_region_widen(node, wanted);
  Burden burden = {fits(splitter, &region) ? 0 : xpu_region_count(&region)};
  for (guint i = 0; i < node->n_inputs; i++) {
    XpuRegion read = xpu_region_of_input(node, &region, i);
    add_reading(splitter, node->inputs[i], &read, &burden);
  }
  return burden;
}

/* NO_AXIS when the region fits, or when no cut brings it much nearer to that. An earlier axis wins a near
 * tie, but for the channels of a feature map, which the next convolution will want together. */
static int choose_axis(const Splitter *splitter, const XpuNode *node, const XpuRegion *region)
{
  static const int FOR_FEATURE_MAPS[] = {0, 2, 3, 1};
  gint64 excess = burden_of(splitter, node, region).excess;
  int best = NO_AXIS;
  double least_cost = 0;
  for (int i = 0; excess && i < region->shape.rank; i++) {
    int axis = region->shape.rank == G_N_ELEMENTS(FOR_FEATURE_MAPS) ? FOR_FEATURE_MAPS[i] : i;
    if (region->shape.dims[axis] == 1)
      continue;
    XpuRegion halves[] = {xpu_region_half(region, axis, 0), xpu_region_half(region, axis, 1)};
    Burden first = burden_of(splitter, node, &halves[0]), second = burden_of(splitter, node, &halves[1]);
    gboolean helps = 8 * MAX(first.excess, second.excess) <= 7 * excess;
    if (helps && (best == NO_AXIS || first.cost + second.cost < 0.9 * least_cost)) {
      best = axis;
      least_cost = first.cost + second.cost;
    }
  }
  return best;
}

/* Cutting */

static gboolean may_grow(const Splitter *splitter)
{
  if (splitter->ir->nodes->len > XPU_MAX_OPERATIONS)
    xpu_build_fail(splitter->ir, XPU_ERROR_UNSUPPORTED,
                   "is too large for one buffer of the device, and in pieces takes the model beyond %d "
                   "operations. Use a smaller input or batch.",
                   XPU_MAX_OPERATIONS);
  return !splitter->ir->error;
}

/* For a reduction of more than fits: reduces each half of what it would @read, and combines the results. */
static XpuNode *reduce_in_parts(Splitter *splitter, const XpuNode *reduce, const XpuRegion *read)
{
  int best = NO_AXIS;
  double least_cost = 0;
  for (int axis = 0; !fits(splitter, read) && axis < read->shape.rank; axis++) {
    if (!(reduce->reduced_axes >> axis & 1) || read->shape.dims[axis] == 1)
      continue;
    Burden burden = {0};
    for (int half = 0; half < 2; half++) {
      XpuRegion part = xpu_region_half(read, axis, half);
      add_reading(splitter, reduce->inputs[0], &part, &burden);
    }
    if (best == NO_AXIS || burden.cost < least_cost) {
      best = axis;
      least_cost = burden.cost;
    }
  }
  if (best == NO_AXIS || !may_grow(splitter))
    return xpu_build_reduce(splitter->ir, reduce->op, fetch(splitter, reduce->inputs[0], read),
                            reduce->reduced_axes);
  XpuRegion halves[] = {xpu_region_half(read, best, 0), xpu_region_half(read, best, 1)};
  XpuNode *first = reduce_in_parts(splitter, reduce, &halves[0]);
  return xpu_build_binary(splitter->ir, reduce->op, first, reduce_in_parts(splitter, reduce, &halves[1]));
}

/* Cuts at least wherever @like is cut, which may be NULL. What cannot be made to fit is left too large. */
static Piece *cut(Splitter *splitter, const XpuNode *node, const XpuRegion *region, const Piece *like)
{
  Piece *piece = piece_new(splitter, region);
  like = like && like->halves[0] ? like : NULL;
  piece->axis = like ? like->axis : choose_axis(splitter, node, region);
  if (piece->axis != NO_AXIS && may_grow(splitter)) {
    for (int half = 0; half < 2; half++) {
      XpuRegion part = xpu_region_half(region, piece->axis, half);
      piece->halves[half] = cut(splitter, node, &part, like ? like->halves[half] : NULL);
    }
  } else if (node->kind == XPU_NODE_REDUCE) {
    XpuRegion read = xpu_region_of_input(node, region, 0);
    piece->node = reduce_in_parts(splitter, node, &read);
  } else {
    piece->node = compute(splitter, node, region);
  }
  return piece;
}

/* A map takes the pieces of its latest operand, so that it still fuses with the kernels that compute them. */
static const Piece *pieces_to_follow(const Splitter *splitter, const XpuNode *node)
{
  const XpuNode *latest = NULL;
  for (guint i = 0; node->kind == XPU_NODE_MAP && i < node->n_inputs; i++)
    if (splitter->values[node->inputs[i]->id].pieces && (!latest || node->inputs[i]->id > latest->id))
      latest = node->inputs[i];
  return latest ? splitter->values[latest->id].pieces : NULL;
}

static void split_node(Splitter *splitter, XpuNode *node)
{
  Value *value = &splitter->values[node->id];
  XpuRegion whole = xpu_region_whole(node);
  const Piece *like = pieces_to_follow(splitter, node);
  if (node->kind == XPU_NODE_VIEW) {
    value->is_remade = is_in_pieces(splitter, node->inputs[0]);
  } else if (like || burden_of(splitter, node, &whole).excess) {
    value->pieces = cut(splitter, node, &whole, like);
  } else {
    for (guint i = 0; i < node->n_inputs; i++) {
      XpuRegion all = xpu_region_whole(node->inputs[i]);
      XpuNode *input = fetch(splitter, node->inputs[i], &all);
      node->inputs[i] = input ? input : node->inputs[i];
    }
  }
}

/* Inputs and outputs */

/* Only a cut along this axis leaves each half in one stretch of memory. NO_AXIS when the region's stretch
 * fits.
 */
static int outermost_axis(const Splitter *splitter, const XpuLayout *layout, const XpuRegion *region)
{
  int axis = NO_AXIS;
  for (int i = 0; i < region->shape.rank; i++)
    if (region->shape.dims[i] > 1 && (axis == NO_AXIS || layout->strides[i] > layout->strides[axis]))
      axis = i;
  return fits(splitter, region) ? NO_AXIS : axis;
}

static Piece *cut_input(Splitter *splitter, XpuNode *input, const XpuLayout *layout, const XpuRegion *region)
{
  Piece *piece = piece_new(splitter, region);
  piece->axis = outermost_axis(splitter, layout, region);
  for (int half = 0; piece->axis != NO_AXIS && half < 2; half++) {
    XpuRegion part = xpu_region_half(region, piece->axis, half);
    piece->halves[half] = cut_input(splitter, input, layout, &part);
  }
  if (piece->axis == NO_AXIS) {
    XpuRegion whole = xpu_region_whole(input);
    piece->node = xpu_region_crop(splitter->ir, input, &whole, region);
    if (piece->node)
      piece->node->is_port_part = TRUE;
  }
  return piece;
}

static XpuNode *join_output(Splitter *splitter, XpuNode *node, const XpuLayout *layout,
                            const XpuRegion *region)
{
  int axis = outermost_axis(splitter, layout, region);
  if (axis == NO_AXIS)
    return fetch(splitter, node, region);
  XpuNode *halves[2];
  for (int half = 0; half < 2; half++) {
    XpuRegion part = xpu_region_half(region, axis, half);
    halves[half] = join_output(splitter, node, layout, &part);
  }
  XpuNode *concat = xpu_build_concat(splitter->ir, halves, 2, axis);
  if (concat)
    concat->is_port_part = TRUE;
  return concat;
}

static void split_all(Splitter *splitter, gint64 limit, const XpuLayout *input_layouts)
{
  XpuIr *ir = splitter->ir;
  guint n_nodes = ir->nodes->len;
  for (guint i = 0; i < ir->inputs->len; i++) {
    XpuNode *input = ir->inputs->pdata[i];
    XpuRegion whole = xpu_region_whole(input);
    ir->scope = input->name;
    if (input_layouts[i].bytes > limit)
      splitter->values[input->id].pieces = cut_input(splitter, input, &input_layouts[i], &whole);
  }
  for (guint i = 0; i < n_nodes && !ir->error; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    ir->scope = node->name;
    if (node->n_inputs && !node->is_constant)
      split_node(splitter, node);
  }
  for (guint i = 0; i < ir->outputs->len && !ir->error; i++) {
    XpuNode **output = &xpu_ir_output(ir, i)->node;
    XpuRegion whole = xpu_region_whole(*output);
    XpuLayout layout = xpu_layout_dense(XPU_STORE_FLOAT32, &whole.shape);
    ir->scope = (*output)->name;
    XpuNode *joined = layout.bytes > limit ? join_output(splitter, *output, &layout, &whole)
                                           : fetch(splitter, *output, &whole);
    if (joined && joined->is_port_part && joined->kind == XPU_NODE_VIEW) /* which lies in the input */
      joined = xpu_build_copy(ir, joined);
    *output = joined ? joined : *output;
  }
}

gboolean xpu_pass_split(XpuIr *ir, gint64 limit, const XpuLayout *input_layouts)
{
  guint n_nodes = ir->nodes->len;
  g_autofree Value *values = g_new0(Value, n_nodes);
  g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func(g_free);
  /* The rest is room for aligning a stretch, and for padding weights to whole tiles. */
  Splitter splitter = {ir, limit - limit / 8, values, pieces};
  split_all(&splitter, limit, input_layouts);
  for (guint i = 0; i < n_nodes; i++)
    g_clear_pointer(&values[i].fetched, g_array_unref);
  if (ir->error)
    return FALSE;
  xpu_ir_sort(ir);
  return xpu_pass_simplify(ir);
}
