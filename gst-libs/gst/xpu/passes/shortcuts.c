/* A residual block that widens its maps adds two 1x1 convolutions, and one of their results would be written
 * only to be read again. Where that is large, they become one convolution of both operands, side by side. */
#include "ir/build.h"
#include "passes/bytes.h"
#include "passes/groups.h"
#include "passes/passes.h"

enum { LEAST_ELEMENTS_FOR_EACH_UNIT = 65536, MAX_WEIGHTS = 1 << 20, WHOLE_TERMS = 32 };

typedef struct {
  XpuNode *conv;
  XpuNode *bias;
} Branch;

static gboolean is_sum(const XpuNode *node)
{
  return node->kind == XPU_NODE_MAP && node->op == XPU_OP_ADD;
}

static gboolean widens(const XpuNode *conv, const XpuByteRange *ranges)
{
  if (conv->kind != XPU_NODE_CONV || conv->is_constant || conv->window.groups != 1 ||
      conv->inputs[1]->kind != XPU_NODE_CONSTANT || ranges[conv->inputs[0]->id].fits)
    return FALSE;
  const XpuWindow *window = &conv->window;
  const gint64 *from = conv->inputs[0]->shape.dims, *to = conv->shape.dims;
  gboolean fits = 2 * from[1] <= to[1] && from[1] % WHOLE_TERMS == 0 && from[1] * to[1] <= MAX_WEIGHTS;
  for (int i = 0; i < 2; i++)
    fits &= window->size[i] == 1 && !window->pad[i] && (to[2 + i] - 1) * window->stride[i] < from[2 + i];
  return fits;
}

static gboolean find_branch(const XpuUses *uses, const XpuByteRange *ranges, XpuNode *end, Branch *branch)
{
  if (!is_sum(end) || !xpu_uses_sole_user(uses, end))
    return FALSE;
  guint side = end->inputs[1]->is_constant;
  *branch = (Branch){end->inputs[!side], end->inputs[side]};
  return branch->bias->is_constant && widens(branch->conv, ranges) && xpu_uses_sole_user(uses, branch->conv);
}

/* Changes @sum's operands to the joined layer with one bias, and the other bias. */
static void join(XpuIr *ir, XpuNode *sum, const Branch branches[2])
{
  XpuNode *operands[2], *weights[2];
  ir->scope = branches[0].conv->name;
  for (int i = 0; i < 2; i++) {
    const XpuNode *conv = branches[i].conv;
    operands[i] = conv->inputs[0];
    weights[i] = conv->inputs[1];
    for (int axis = 2; axis < 4; axis++)
      operands[i] =
          xpu_build_slice(ir, operands[i], axis, 0, conv->shape.dims[axis], conv->window.stride[axis - 2]);
  }
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .groups = 1};
  XpuNode *both = xpu_build_concat(ir, operands, 2, 1);
  XpuNode *joined =
      xpu_build_conv(ir, both, xpu_build_concat(ir, weights, 2, 1), &window, sum->shape.dims + 2);
  XpuNode *first = xpu_build_binary(ir, XPU_OP_ADD, joined, branches[0].bias);
  ir->joined_constants++;
  if (first) {
    sum->inputs[0] = first;
    sum->inputs[1] = branches[1].bias;
  }
}

gboolean xpu_pass_join_shortcuts(XpuIr *ir, const XpuLimits *limits)
{
  guint count = ir->nodes->len;
  XpuUses *uses = xpu_uses_new(ir);
  g_autofree XpuByteRange *ranges = xpu_bytes_find(ir);
  for (guint i = 0; i < count && !ir->error; i++) {
    XpuNode *sum = xpu_ir_node(ir, i);
    Branch branches[2];
    if (is_sum(sum) &&
        xpu_shape_count(&sum->shape) >= (gint64)LEAST_ELEMENTS_FOR_EACH_UNIT * xpu_limits_units(limits) &&
        find_branch(uses, ranges, sum->inputs[0], &branches[0]) &&
        find_branch(uses, ranges, sum->inputs[1], &branches[1]))
      join(ir, sum, branches);
  }
  xpu_uses_free(uses, count);
  return ir->nodes->len > count;
}
