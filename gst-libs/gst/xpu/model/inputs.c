#include "model/inputs.h"

#include "base/log.h"

#include <math.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* The size that Robust Video Matting's authors advise for its inner network. */
static const double RATIO_PIXELS = 512;

typedef enum { WIDTH_HEIGHT, HEIGHT_WIDTH, ONES, RATIO, UNKNOWN } Constant;

/* The model is told that the picture had the input's size, so its results are in the input's pixels. */
static const struct {
  const char *name;
  Constant constant;
} KNOWN_INPUTS[] = {
    {"orig_target_sizes", WIDTH_HEIGHT}, /* RT-DETR, D-FINE and DEIM */
    {"im_shape", HEIGHT_WIDTH},          /* Paddle */
    {"image_shape", HEIGHT_WIDTH},       /* Paddle */
    {"scale_factor", ONES},              /* Paddle */
    {"pixel_mask", ONES},                /* Transformers */
};

static const XpuOnnxInput *declared(const XpuNetwork *network, guint index)
{
  guint count;
  return &xpu_network_inputs(network, &count)[index];
}

static gboolean is_picture(const XpuOnnxInput *input)
{
  return xpu_picture_axes(&input->shape, &(XpuPictureAxes){0}) &&
         (xpu_type_is_float(input->type) || input->type == XPU_TYPE_UINT8);
}

static void read_size(XpuInputs *self, const XpuShape *shape)
{
  XpuPictureAxes axes;
  xpu_picture_axes(shape, &axes);
  self->width = shape->dims[axes.width];
  self->height = shape->dims[axes.height];
  self->channels = shape->dims[axes.channels];
}

gboolean xpu_inputs_find_picture(const XpuNetwork *network, guint *picture, GError **error)
{
  guint count;
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &count);
  if (!count || count > XPU_MAX_FED_INPUTS)
    return xpu_network_fail(network, error, "has %u inputs, but must have from 1 to %d", count,
                            XPU_MAX_FED_INPUTS);
  for (*picture = 0; *picture < count; ++*picture)
    if (is_picture(&inputs[*picture]))
      return TRUE;
  return xpu_network_fail(
      network, error, "input \"%s\" is %s%s, not a picture of floats or uint8 with 1 or 3 channels",
      inputs->name, xpu_type_info(inputs->type)->name, xpu_shape_text(&inputs->shape).text);
}

gboolean xpu_inputs_init(XpuInputs *self, const XpuNetwork *network, GError **error)
{
  *self = (XpuInputs){0};
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &self->count);
  if (!xpu_inputs_find_picture(network, &self->picture, error))
    return FALSE;
  const XpuOnnxInput *picture = &inputs[self->picture];
  read_size(self, &picture->shape);
  return picture->shape.dims[0] < 0 || picture->shape.dims[0] == 1 ||
         xpu_network_fail(
             network, error,
             "input \"%s\" has the fixed shape %s, whose batch is not 1. If that is only what it was "
             "traced with, set input-size to the size to run it at, as in 640x480.",
             picture->name, xpu_shape_text(&picture->shape).text);
}

gboolean xpu_inputs_set_size(XpuInputs *self, const XpuNetwork *network, const char *size, GError **error)
{
  XpuShape shape;
  if (!xpu_network_input_shape(network, self->picture, 1, size, &shape, error))
    return FALSE;
  read_size(self, &shape);
  return TRUE;
}

static gboolean parse_values(XpuInput *input, const char *text)
{
  g_auto(GStrv) parts = g_strsplit(text, ",", -1);
  guint count = input->n_values = g_strv_length(parts);
  gboolean is_valid = count <= XPU_MAX_FED_VALUES && (count == 1 || count == xpu_shape_count(&input->shape));
  for (guint i = 0; is_valid && i < count; i++) {
    char *part = g_strstrip(parts[i]), *end;
    input->values[i] = g_ascii_strtod(part, &end);
    is_valid = *part && !*end && isfinite(input->values[i]);
  }
  return is_valid && count;
}

/* @shape is the input's, with its open dimensions filled in. */
static Constant recognise_constant(const XpuInputs *self, const XpuOnnxInput *input, const XpuShape *shape)
{
  gboolean is_pair = xpu_shape_count(shape) == 2;
  for (guint i = 0; i < G_N_ELEMENTS(KNOWN_INPUTS); i++)
    if (g_str_equal(input->name, KNOWN_INPUTS[i].name))
      return is_pair || KNOWN_INPUTS[i].constant == ONES ? KNOWN_INPUTS[i].constant : UNKNOWN;
  /* Other ratios, such as an exposure, have nothing to do with the picture's size. */
  if (g_regex_match_simple("^ratio$|(down|sampl).*ratio(_|$)|^ratio_.*(down|sampl)", input->name, G_REGEX_RAW,
                           0) &&
      xpu_type_is_float(input->type) && shape->rank <= 1)
    return RATIO;
  /* When the picture is square, it does not matter which side comes first. */
  gboolean is_size =
      (strstr(input->name, "size") || strstr(input->name, "shape")) && !g_str_has_suffix(input->name, "_in");
  return is_pair && is_size && self->width == self->height ? WIDTH_HEIGHT : UNKNOWN;
}

static void fill_constant(XpuInputs *self, XpuInput *input, Constant constant)
{
  double width = (double)self->width, height = (double)self->height;
  gboolean is_size = constant == WIDTH_HEIGHT || constant == HEIGHT_WIDTH;
  const double values[][2] = {[WIDTH_HEIGHT] = {width, height},
                              [HEIGHT_WIDTH] = {height, width},
                              [ONES] = {1},
                              [RATIO] = {MIN(RATIO_PIXELS / MAX(width, height), 1)}};
  memcpy(input->values, values[constant], sizeof *values);
  input->n_values = is_size ? 2 : 1;
  self->tells_size |= is_size;
}

static gboolean assign_other(XpuInputs *self, guint index, const XpuNetwork *network,
                             const XpuModelinfo *info, GError **error)
{
  const XpuOnnxInput *file = declared(network, index);
  XpuInput *input = &self->items[index];
  g_autofree char *text = xpu_modelinfo_get(info, file->name, "xpu-value");
  *input = (XpuInput){.role = XPU_INPUT_STATE, .shape = file->shape};
  if (file->shape.rank < 0)
    return xpu_network_fail(network, error, "input \"%s\" has no shape. Export the model with one.",
                            file->name);
  for (int axis = 0; axis < file->shape.rank; axis++) /* State of an open size starts as one zero. */
    input->shape.dims[axis] = file->shape.dims[axis] < 0 ? 1 : file->shape.dims[axis];
  if (!xpu_shape_is_valid(&input->shape))
    return xpu_network_fail(network, error, "input \"%s\" is too large", file->name);
  Constant constant = recognise_constant(self, file, &input->shape);
  if (!text && constant == UNKNOWN) {
    self->n_states++;
    return TRUE;
  }
  input->role = XPU_INPUT_CONSTANT;
  int last = file->shape.rank - 1;
  if (last >= 2 && file->shape.dims[last - 1] < 0 &&
      file->shape.dims[last] < 0) { /* a mask, or a map of noise */
    input->shape.dims[last - 1] = self->height;
    input->shape.dims[last] = self->width;
  } else if (!xpu_network_input_shape(network, index, 0, NULL, &input->shape, error)) {
    return FALSE;
  }
  if (!xpu_shape_is_valid(&input->shape))
    return xpu_network_fail(network, error, "input \"%s\" is too large", file->name);
  if (!text)
    fill_constant(self, input, constant);
  else if (!parse_values(input, text))
    return xpu_modelinfo_fail_at(
        info, file->name, "xpu-value", error,
        "has xpu-value=%s in [%s], which is %s and needs one number, or up to %d with one for "
        "each element",
        text, file->name, xpu_shape_text(&input->shape).text, XPU_MAX_FED_VALUES);
  GST_INFO("input \"%s\" is a constant that begins with %g, by %s", file->name, input->values[0],
           text ? "its xpu-value" : "its name");
  return TRUE;
}

/* A value under a mistyped name would leave its input to be guessed. */
static gboolean check_values_are_used(const XpuInputs *self, const XpuNetwork *network,
                                      const XpuModelinfo *info, GError **error)
{
  g_auto(GStrv) sections = info->keys ? g_key_file_get_groups(info->keys, NULL) : NULL;
  for (char **section = sections; section && *section; section++) {
    gboolean is_used = !g_key_file_has_key(info->keys, *section, "xpu-value", NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < self->count && !is_used; i++) {
      is_used = g_str_equal(*section, declared(network, i)->name);
      if (i != self->picture)
        g_string_append_printf(names, "%s[%s]", names->len ? ", " : "", declared(network, i)->name);
    }
    if (!is_used && names->len)
      return xpu_modelinfo_fail_at(info, *section, "xpu-value", error,
                                   "has xpu-value in [%s], but the model's other inputs are %s", *section,
                                   names->str);
  }
  return TRUE;
}

gboolean xpu_inputs_assign(XpuInputs *self, const XpuNetwork *network, const XpuModelinfo *info,
                           GError **error)
{
  const XpuOnnxInput *file = declared(network, self->picture);
  XpuShape *shape = &self->items[self->picture].shape;
  XpuPictureAxes axes;
  *shape = file->shape;
  xpu_picture_axes(shape, &axes);
  shape->dims[0] = 1;
  shape->dims[axes.width] = self->width;
  shape->dims[axes.height] = self->height;
  if (MIN(self->width, self->height) < 1 || MAX(self->width, self->height) > G_MAXINT16 ||
      !xpu_shape_is_valid(shape))
    return xpu_network_fail(network, error, "input \"%s\" has the impossible size %s", file->name,
                            xpu_shape_text(shape).text);
  if (!check_values_are_used(self, network, info, error))
    return FALSE;
  self->n_states = 0;
  self->tells_size = FALSE;
  for (guint i = 0; i < self->count; i++)
    if (i != self->picture && !assign_other(self, i, network, info, error))
      return FALSE;
  return TRUE;
}

static gboolean import(const XpuInputs *self, XpuNetwork *network, GError **error)
{
  g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  XpuShape shapes[XPU_MAX_FED_INPUTS];
  for (guint i = 0; i < self->count; i++) {
    const XpuInput *input = &self->items[i];
    XpuTensor *value =
        input->role == XPU_INPUT_CONSTANT ? xpu_tensor_new(declared(network, i)->type, &input->shape) : NULL;
    for (gint64 at = 0; value && at < value->count; at++)
      xpu_tensor_set(value, at, input->values[at % input->n_values]);
    g_ptr_array_add(values, value);
    shapes[i] = input->shape;
  }
  if (!xpu_network_specialise(network, shapes, (XpuTensor **)values->pdata, error))
    return FALSE;
  xpu_network_fix_inputs(network, (XpuTensor **)values->pdata, self->picture);
  return TRUE;
}

/* As "r1i" and "r1o", or "state_in" and "state_out". */
static gboolean are_named_alike(const char *input, const char *output)
{
  gsize same = 0;
  while (input[same] && input[same] == output[same])
    same++;
  return (g_str_has_prefix(input + same, "in") && g_str_has_prefix(output + same, "out") &&
          g_str_equal(input + same + 2, output + same + 3)) ||
         (input[same] == 'i' && output[same] == 'o' && g_str_equal(input + same + 1, output + same + 1));
}

static gboolean can_feed(const XpuNetworkOutput *output, const XpuOnnxInput *input)
{
  gboolean fits = output->type == input->type && output->shape.rank == input->shape.rank;
  for (int axis = 0; fits && axis < output->shape.rank; axis++)
    fits = input->shape.dims[axis] < 0 || input->shape.dims[axis] == output->shape.dims[axis];
  return fits;
}

/* The one that is named like it, or else by position: the last outputs are the states, in their order. Unless
 * the model makes a picture, position counts only for a map: a detector's threshold may well have the shape
 * of its count of objects, and a text's embedding that of the picture's. Returns @n_outputs for none. */
static guint find_state_output(const XpuInputs *self, const XpuOnnxInput *input, guint state,
                               const XpuNetworkOutput *outputs, guint n_outputs)
{
  if (n_outputs <= self->n_states)
    return n_outputs;
  for (guint i = n_outputs; i-- > 0;)
    if (are_named_alike(input->name, outputs[i].name))
      return i;
  return self->makes_picture || input->shape.rank > 2 ? n_outputs - self->n_states + state : n_outputs;
}

/* Each state takes its output's shape, and *@changes says whether that changed any. */
static gboolean pair_states(XpuInputs *self, const XpuNetwork *network, gboolean *changes, GError **error)
{
  g_autoptr(GArray) list = xpu_network_outputs(network);
  const XpuNetworkOutput *outputs = (const XpuNetworkOutput *)list->data;
  guint n_outputs = xpu_network_count_own_outputs(network);
  *changes = FALSE;
  for (guint i = 0, state = 0; i < self->count; i++) {
    const XpuOnnxInput *file = declared(network, i);
    if (self->items[i].role != XPU_INPUT_STATE)
      continue;
    guint output = find_state_output(self, file, state, outputs, n_outputs);
    if (output == n_outputs || !can_feed(&outputs[output], file))
      return xpu_network_fail(
          network, error,
          "input \"%s\" is neither the picture, nor state that an output of its shape gives. "
          "Give \"%s\" %s an xpu-value in a .modelinfo file.",
          file->name, file->name, xpu_shape_text(&file->shape).text);
    GST_INFO("input \"%s\" is state, from output \"%s\"", file->name, outputs[output].name);
    *changes |= !xpu_shape_equal(&self->items[i].shape, &outputs[output].shape);
    self->items[i].shape = outputs[output].shape;
    self->state_outputs[state++] = output;
  }
  return TRUE;
}

/* So that decoders can take the first outputs for the model's results. */
static void move_states_last(XpuInputs *self, XpuNetwork *network)
{
  guint last = xpu_network_count_own_outputs(network) - 1;
  for (guint i = 0; i < self->n_states; i++) {
    guint from = self->state_outputs[i];
    xpu_network_move_output(network, from, last);
    for (guint j = 0; j < self->n_states; j++)
      self->state_outputs[j] =
          self->state_outputs[j] == from ? last : self->state_outputs[j] - (self->state_outputs[j] > from);
  }
}

gboolean xpu_inputs_specialise(XpuInputs *self, XpuNetwork *network, GError **error)
{
  guint count;
  gboolean changes;
  xpu_network_inputs(network, &count);
  if (count != self->count)
    return xpu_network_fail(network, error, "has changed since it was loaded");
  const XpuShape *shape = &self->items[self->picture].shape;
  for (int axis = 1; axis < shape->rank; axis++)
    if (declared(network, self->picture)->shape.dims[axis] != shape->dims[axis])
      xpu_network_leave_open(network, self->picture, axis);
  if (!import(self, network, error) || !pair_states(self, network, &changes, error))
    return FALSE;
  if (changes && (!import(self, network, error) || !pair_states(self, network, &changes, error)))
    return FALSE;
  if (changes)
    return xpu_network_fail(network, error, "has state whose shape changes from frame to frame");
  move_states_last(self, network);
  return TRUE;
}

void xpu_inputs_bound(XpuNetwork *network, const XpuPreprocessing *steps)
{
  if (xpu_preprocess_fits_half(steps))
    xpu_network_bound_input(network, 0);
}

gboolean xpu_inputs_has_state_output(const XpuInputs *self, guint output)
{
  for (guint i = 0; i < self->n_states; i++)
    if (self->state_outputs[i] == output)
      return TRUE;
  return FALSE;
}
