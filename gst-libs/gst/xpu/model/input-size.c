#include "model/input-size.h"

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "model/inputs.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* Networks halve their maps up to seven times, and vision transformers cut patches of 14. A multiple of
 * @coarse suits any network that the grain might. */
static const struct {
  gint64 grain, coarse;
} GRAINS[] = {{2, 256}, {4, 256}, {8, 256}, {16, 256}, {32, 256}, {64, 256}, {128, 256}, {14, 224}};

typedef struct {
  XpuNetwork *network;
  XpuSizeTrial *trial;
  gpointer data;
  XpuOnnxInput declared;
  gint64 batch, width, height; /* as declared, or -1 */
} Sizing;

static gboolean overrides_size(const Sizing *self, gint64 width, gint64 height)
{
  return (self->width > 0 && self->width != width) || (self->height > 0 && self->height != height);
}

/* A reshape to the traced shape with a -1 in it takes any size, and mixes up the pixels. What does not fit
 * then shows on the first axis. */
static const XpuNode *find_leftover(const Sizing *self, gint64 width, gint64 height)
{
  const XpuIr *ir = xpu_network_ir(self->network);
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    if (node->is_constant || node->shape.rank < 2 || node->shape.dims[0] == 1)
      continue;
    gboolean is_layer =
        node->kind == XPU_NODE_CONV || (node->kind == XPU_NODE_MATMUL && node->shape.rank == 2);
    if (node->shape.dims[0] == self->batch || (is_layer && overrides_size(self, width, height)))
      return node;
  }
  return NULL;
}

static gboolean try_size(const Sizing *self, gint64 width, gint64 height, GError **error)
{
  gboolean works = self->trial(self->network, width, height, self->data, error);
  const XpuNode *leftover = works ? find_leftover(self, width, height) : NULL;
  GST_DEBUG("%s %s at %dx%d", xpu_network_path(self->network), works && !leftover ? "works" : "fails",
            (int)width, (int)height);
  if (leftover)
    return xpu_network_fail(self->network, error, "node \"%s\" makes %s of one picture", leftover->name,
                            xpu_shape_text(&leftover->shape).text);
  return works;
}

/* The least number whose multiples work, or 0. Some sizes work by luck, as each halving rounds. Those next to
 * a coarse one have the least of it: one of them whether the network rounds up or down. */
static gint64 find_grain(const Sizing *self, gint64 width, gint64 height)
{
  for (guint i = 0; i < G_N_ELEMENTS(GRAINS); i++) {
    gint64 grain = GRAINS[i].grain, across = xpu_round_up(width, GRAINS[i].coarse),
           down = xpu_round_up(height, GRAINS[i].coarse);
    if ((width % grain || height % grain) && try_size(self, across + grain, down + grain, NULL) &&
        try_size(self, across - grain, down - grain, NULL))
      return grain;
  }
  return 0;
}

static void fail_for_grain(const Sizing *self, gint64 width, gint64 height, gint64 grain, GError **error)
{
  g_autoptr(GString) sizes = g_string_new(NULL);
  if (MIN(width, height) >= grain)
    g_string_printf(sizes, "%dx%d or ", (int)(width / grain * grain), (int)(height / grain * grain));
  xpu_network_fail(
      self->network, error,
      "cannot take the input-size %dx%d: its strides need a width and a height that are multiples "
      "of %d, such as %s%dx%d",
      (int)width, (int)height, (int)grain, sizes->str, (int)xpu_round_up(width, grain),
      (int)xpu_round_up(height, grain));
}

/* The part of a message that is about a node of the graph, or NULL. */
static const char *find_cause(const GError *fault)
{
  return strstr(fault->message, ": node \"");
}

static void fail_as_built_in(const Sizing *self, const char *size, const GError *cause, GError **error)
{
  const char *detail = find_cause(cause);
  xpu_network_fail(self->network, error,
                   "input \"%s\" has the fixed shape %s, which the input-size %s contradicts, and the "
                   "model has that shape built in%s. Export it with a dynamic shape%s.",
                   self->declared.name, xpu_shape_text(&self->declared.shape).text, size,
                   detail ? detail : "", self->batch > 1 ? "" : ", or leave input-size unset");
}

gboolean xpu_input_size_apply(XpuNetwork *network, const char *size, XpuSizeTrial *trial, gpointer data,
                              GError **error)
{
  guint count, input;
  gint64 width, height;
  XpuPictureAxes axes;
  if (!xpu_inputs_find_picture(network, &input, error) ||
      !xpu_network_parse_size(network, size, &width, &height, error))
    return FALSE;
  XpuOnnxInput declared = xpu_network_inputs(network, &count)[input];
  const gint64 *dims = declared.shape.dims;
  xpu_picture_axes(&declared.shape, &axes);
  Sizing self = {network, trial, data, declared, dims[0], dims[axes.width], dims[axes.height]};
  if (self.batch > 1)
    xpu_network_leave_open(network, input, 0);
  if (overrides_size(&self, width, height)) {
    xpu_network_leave_open(network, input, axes.width);
    xpu_network_leave_open(network, input, axes.height);
  }
  gboolean overrides = overrides_size(&self, width, height);
  if (overrides || self.batch > 1)
    GST_INFO("%s declares %s, and is to take one picture of %s", xpu_network_path(network),
             xpu_shape_text(&self.declared.shape).text, size);
  g_autoptr(GError) fault = NULL;
  /* With the same area, as when the sides are swapped, even a reshape to the traced shape would fit. */
  gboolean hides_reshapes = overrides && width * height == self.width * self.height;
  if ((!hides_reshapes || try_size(&self, 2 * width, height, &fault)) &&
      try_size(&self, width, height, &fault))
    return TRUE;
  gint64 grain = fault->code == XPU_ERROR_FILE ? 0 : find_grain(&self, width, height);
  gboolean is_built_in = self.batch > 1 && find_cause(fault);
  if (!grain && !is_built_in && overrides && MIN(self.width, self.height) > 0)
    is_built_in = try_size(&self, self.width, self.height, NULL);
  if (grain) {
    fail_for_grain(&self, width, height, grain, error);
  } else if (is_built_in) {
    fail_as_built_in(&self, size, fault, error);
  } else { /* The caller may go on with the network, so it gets the size back. */
    try_size(&self, width, height, NULL);
    g_propagate_error(error, g_steal_pointer(&fault));
  }
  if ((grain || is_built_in) && error)
    (*error)->code = XPU_ERROR_INVALID;
  return FALSE;
}

static gboolean specialise_at(XpuNetwork *network, gint64 width, gint64 height, gpointer unused,
                              GError **error)
{
  g_autofree char *size = g_strdup_printf("%dx%d", (int)width, (int)height);
  return xpu_network_specialise_as_declared(network, 0, size, error);
}

gboolean xpu_input_size_specialise(XpuNetwork *network, gint64 batch, const char *size, GError **error)
{
  guint picture;
  if (!size || !xpu_inputs_find_picture(network, &picture, NULL))
    return xpu_network_specialise_as_declared(network, batch, size, error);
  return xpu_network_specialise_as_declared(network, batch, size, NULL) ||
         (xpu_input_size_apply(network, size, specialise_at, NULL, error) &&
          (batch <= 1 || xpu_network_specialise_as_declared(network, batch, size, error)));
}
