/* Computes only the part of each tensor that an output depends on. A transformer that classifies reads one
 * token of its last block, for example, so most of that block is needed for that token alone. */
#include "passes/passes.h"
#include "passes/regions.h"

/* A tensor is trimmed only if it gets this many times smaller. Less would not pay for the odd sizes. */
enum { LEAST_GAIN = 2 };

typedef struct {
  gboolean is_needed;
  XpuRegion region; /* the box round all that is read of it, and in the end what is computed */
  XpuNode *node;    /* that holds the region */
  XpuRegion last_read;
  XpuNode *last_crop; /* so that the two operands of a square, say, are still one node */
} Value;

/* A part of a concat needs only some of the pieces. */
static gboolean skips_input(const XpuNode *node, const XpuRegion *read)
{
  return node->kind == XPU_NODE_CONCAT && !xpu_region_count(read);
}

static void need(Value *value, const XpuRegion *region)
{
  value->region = value->is_needed ? xpu_region_around(&value->region, region) : *region;
  value->is_needed = TRUE;
}

static gboolean is_trimmed(const XpuNode *node, const Value *values)
{
  return !xpu_shape_equal(&values[node->id].region.shape, &node->shape);
}

/* If a part of a concat became a constant, the layers after it would be computed on the host. */
static gboolean stays_variable(const XpuNode *node, const XpuRegion *region)
{
  for (guint i = 0; i < node->n_inputs; i++) {
    XpuRegion read = xpu_region_of_input(node, region, i);
    if (!node->inputs[i]->is_constant && !skips_input(node, &read))
      return TRUE;
  }
  return FALSE;
}

static XpuRegion choose_region(const XpuNode *node, const XpuRegion *read)
{
  if (!node->n_inputs || node->is_constant)
    return xpu_region_whole(node);
  XpuRegion region = xpu_region_widen(node, read);
  gboolean pays = LEAST_GAIN * xpu_region_count(&region) <= xpu_shape_count(&node->shape);
  return pays && stays_variable(node, &region) ? region : xpu_region_whole(node);
}

/* Returns whether any layer has less to do. Fusion spares the other nodes their unread parts anyway. */
static gboolean find_regions(const XpuIr *ir, Value *values)
{
  gboolean gains = FALSE;
  for (guint i = 0; i < ir->outputs->len; i++) {
    const XpuNode *node = xpu_ir_output(ir, i)->node;
    values[node->id] = (Value){.is_needed = TRUE, .region = xpu_region_whole(node)};
  }
  for (guint i = ir->nodes->len; i-- > 0;) {
    const XpuNode *node = xpu_ir_node(ir, i);
    if (values[i].is_needed) {
      values[i].region = choose_region(node, &values[i].region);
      for (guint j = 0; j < node->n_inputs; j++) {
        XpuRegion read = xpu_region_of_input(node, &values[i].region, j);
        if (!skips_input(node, &read))
          need(&values[node->inputs[j]->id], &read);
      }
    }
    gains |= xpu_node_contracts(node) && is_trimmed(node, values);
  }
  return gains;
}

static XpuNode *crop(XpuIr *ir, Value *value, const XpuRegion *read)
{
  if (!value->last_crop || !xpu_region_equal(read, &value->last_read))
    value->last_crop = xpu_region_crop(ir, value->node, &value->region, read);
  value->last_read = *read;
  return value->last_crop;
}

static XpuNode *rebuild(XpuIr *ir, XpuNode *node, Value *values)
{
  const XpuRegion *region = &values[node->id].region;
  gboolean is_reshaped = is_trimmed(node, values);
  for (guint i = 0; i < node->n_inputs; i++)
    is_reshaped |= is_trimmed(node->inputs[i], values);
  if (!is_reshaped) {
    for (guint i = 0; i < node->n_inputs; i++)
      node->inputs[i] = values[node->inputs[i]->id].node;
    return node;
  }
  g_autoptr(GPtrArray) inputs = g_ptr_array_new();
  for (guint i = 0; i < node->n_inputs; i++) {
    XpuRegion read = xpu_region_of_input(node, region, i);
    if (!skips_input(node, &read))
      g_ptr_array_add(inputs, crop(ir, &values[node->inputs[i]->id], &read));
  }
  return xpu_region_build(ir, node, region, (XpuNode **)inputs->pdata, inputs->len);
}

gboolean xpu_pass_trim(XpuIr *ir)
{
  guint count = ir->nodes->len;
  g_autofree Value *values = g_new0(Value, count);
  if (!find_regions(ir, values))
    return FALSE;
  for (guint i = 0; i < count && !ir->error; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    ir->scope = node->name;
    values[i].node = values[i].is_needed ? rebuild(ir, node, values) : NULL;
  }
  for (guint i = 0; i < ir->outputs->len && !ir->error; i++)
    xpu_ir_output(ir, i)->node = values[xpu_ir_output(ir, i)->node->id].node;
  return TRUE;
}
