/* Semantic segmentation: a map of scores for each class, of one foreground's, or of class numbers. */
#include "base/glsl.h"
#include "decoders/decoders-glsl.h"
#include "decoders/evidence.h"
#include "decoders/fields.h"

enum { MAX_REGIONS = 256, MAX_STRIDE = 8 };

typedef struct {
  gint64 width, height, n_channels;
  gboolean channels_last;
} Map;

/* How far the map is from the input's shape, in its own cells. */
static double misfit(const XpuModelView *model, const Map *map)
{
  return (double)ABS(map->height * model->width - map->width * model->height) /
         (double)MAX(model->width, model->height);
}

static gboolean is_full_size(const XpuModelView *model, const Map *map)
{
  return map->width == model->width && map->height == model->height;
}

static gboolean find_map(const XpuModelView *model, const XpuShape *shape, Map *map)
{
  const gint64 *dims = shape->dims;
  if (shape->rank < 3 || shape->rank > 4 || dims[0] != 1 || !xpu_shape_count(shape))
    return FALSE;
  *map = (Map){dims[shape->rank - 1], dims[shape->rank - 2], shape->rank == 4 ? dims[1] : 1};
  Map last = {dims[2], dims[1], dims[3], TRUE};
  if (shape->rank == 4 && !is_full_size(model, map) &&
      (is_full_size(model, &last) || misfit(model, &last) < misfit(model, map)))
    *map = last;
  return MIN(map->width, map->height) > 1 && (model->chosen || misfit(model, map) <= 1);
}

/* Pictures, depth maps, features and the grids of detectors have such shapes too. */
static gboolean is_likely(const XpuModelView *model, const Map *map)
{
  const XpuNetworkOutput *output = model->outputs;
  gboolean is_called_so =
      xpu_decoder_is_named(output, "logit seg mask") || model->labels->len == map->n_channels;
  if (map->width > model->width || map->width * MAX_STRIDE < model->width)
    return FALSE;
  if (!xpu_type_is_float(output->type))
    return output->type != XPU_TYPE_UINT8 || is_called_so;
  if (map->n_channels == 1)
    return output->has_sigmoid || output->has_softmax || model->hints.activation;
  return output->has_softmax || is_called_so || (is_full_size(model, map) && map->n_channels != 3);
}

/* The classes of a map all have one activation. The fields of a detector's grid do not. */
static gboolean has_unlike_channels(const XpuModelView *model, const Map *map)
{
  gint64 n_cells = map->width * map->height;
  XpuRows cells = {.n_rows = n_cells,
                   .n_fields = map->n_channels,
                   .row_stride = map->channels_last ? map->n_channels : 1,
                   .field_stride = map->channels_last ? 1 : n_cells};
  XpuVia first = xpu_row_field_trace(model, &cells, 0).steps;
  return first != xpu_row_field_trace(model, &cells, MIN(1, map->n_channels - 1)).steps ||
         first != xpu_row_field_trace(model, &cells, map->n_channels - 1).steps;
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  const XpuNetworkOutput *output = model->outputs;
  gboolean is_numbered = !xpu_type_is_float(output->type);
  Map map;
  /* Further outputs of the same shape are the auxiliary heads that training used. */
  for (guint i = 1; i < model->n_outputs; i++)
    head->is_far_fetched |= !xpu_shape_equal(&model->outputs[i].shape, &output->shape);
  if (head->is_far_fetched && !model->chosen)
    return FALSE;
  if (output->shape_output || !find_map(model, &output->shape, &map) || (is_numbered && map.n_channels > 1) ||
      MAX(map.n_channels, model->labels->len) > MAX_REGIONS || !(model->chosen || is_likely(model, &map)))
    return FALSE;
  head->is_far_fetched |= misfit(model, &map) > 1 || (model->chosen && has_unlike_channels(model, &map));
  gboolean is_binary = !is_numbered && map.n_channels == 1;
  gboolean is_logit = model->hints.activation ? model->hints.activation == XPU_ACTIVATION_SIGMOID
                                              : xpu_network_tail(model->network, 0, FALSE) != XPU_TAIL_OTHER;
  head->is_foreground = is_binary && model->labels->len != 2;
  head->n_classes = is_numbered ? 0 : map.n_channels + (is_binary && !head->is_foreground);
  xpu_glsl_define_all(head->defines,
                      (XpuGlslDefine[]){{"MAP_WIDTH", map.width},
                                        {"MAP_HEIGHT", map.height},
                                        {"CHANNELS", map.n_channels},
                                        {"CELL_STRIDE", map.channels_last ? map.n_channels : 1},
                                        {"CHANNEL_STRIDE", map.channels_last ? 1 : map.width * map.height},
                                        {"NUMBERED", is_numbered},
                                        {"SIGMOID", is_logit},
                                        {0}});
  return TRUE;
}

const XpuDecoder XPU_DECODER_SEGMENTATION = {
    .name = "segmentation",
    .description = "A class for each pixel",
    .expects = "a map of up to 256 classes, as [1, classes, H, W], [1, H, W, classes] or [1, H, W]",
    .preprocessing = {XPU_RESIZE_STRETCH, XPU_ORDER_RGB, 0, {0, 0, 0}, {255, 255, 255}},
    .results = &XPU_RESULTS_REGIONS,
    .recognise = recognise,
    .glsl = SEGMENTATION_GLSL,
};
