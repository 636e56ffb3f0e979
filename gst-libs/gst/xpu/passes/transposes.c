/* A layer's kernel takes in the maps that follow it, but not those beyond a transpose, as where ConvNeXt adds
 * its shortcut. So such maps are moved before the transpose, whose readers then only change their indices. */
#include "ir/build.h"
#include "passes/groups.h"
#include "passes/passes.h"

static gboolean is_transpose(const XpuNode *node)
{
  if (node->kind != XPU_NODE_VIEW || node->is_port_part || node->shape.rank != node->inputs[0]->shape.rank)
    return FALSE;
  guint followed = 0;
  for (int i = 0; i < node->shape.rank; i++) {
    const XpuViewAxis *from = &node->view[i];
    if (from->axis < 0 || from->start || from->step != 1 ||
        node->shape.dims[from->axis] != node->inputs[0]->shape.dims[i])
      return FALSE;
    followed |= 1U << from->axis;
  }
  return followed == (1U << node->shape.rank) - 1;
}

/* Changes @map to work in the axes of the source of @transpose, and returns it in its old ones. */
static XpuNode *move_before(XpuIr *ir, XpuNode *map, XpuNode *transpose)
{
  int back[XPU_MAX_RANK] = {0};
  for (int i = 0; i < map->shape.rank; i++)
    back[i] = transpose->view[i].axis;
  ir->scope = map->name;
  for (guint i = 0; i < map->n_inputs; i++)
    map->inputs[i] =
        map->inputs[i] == transpose ? transpose->inputs[0] : xpu_build_transpose(ir, map->inputs[i], back);
  map->shape = transpose->inputs[0]->shape;
  return xpu_build_view(ir, map, &transpose->shape, transpose->view);
}

gboolean xpu_pass_sink_transposes(XpuIr *ir)
{
  guint count = ir->nodes->len;
  XpuUses *uses = xpu_uses_new(ir);
  g_autofree XpuNode **replacements = g_new0(XpuNode *, count);
  /* By the old ids: only one node reads it, and it is a layer, a map in its kernel, or a transpose of those.
   */
  g_autofree gboolean *ends_layer = g_new0(gboolean, count);
  gboolean has_changed = FALSE;
  for (guint i = 0; i < count && !ir->error; i++) {
    XpuNode *node = xpu_ir_node(ir, i), *transpose = NULL;
    gboolean follows_layer = FALSE;
    for (guint j = 0; j < node->n_inputs; j++) {
      guint old = node->inputs[j]->id;
      node->inputs[j] = replacements[old];
      gboolean is_view = node->inputs[j]->kind == XPU_NODE_VIEW;
      follows_layer |= ends_layer[old] && !is_view;
      transpose = ends_layer[old] && is_view ? node->inputs[j] : transpose;
    }
    /* With a layer on both sides, the other's kernel takes it in as it is. */
    gboolean follows_transpose = node->kind == XPU_NODE_MAP && transpose && !follows_layer;
    replacements[i] = follows_transpose ? move_before(ir, node, transpose) : node;
    has_changed |= follows_transpose;
    ends_layer[i] = xpu_uses_sole_user(uses, node) && !node->is_constant &&
                    (xpu_node_contracts(node) || follows_transpose ||
                     (follows_layer && (node->kind == XPU_NODE_MAP || is_transpose(node))));
  }
  for (guint i = 0; i < ir->outputs->len && !ir->error; i++)
    xpu_ir_output(ir, i)->node = replacements[xpu_ir_output(ir, i)->node->id];
  xpu_uses_free(uses, count);
  return has_changed;
}
