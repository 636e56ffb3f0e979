#include "decoders/yolo-outputs.h"

#include "decoders/evidence.h"

enum { V5_ANCHORS = 3, LISTED_FIELDS = 6 };

int xpu_yolo_count_anchors(const XpuModelView *model, gint64 n_rows)
{
  if (xpu_decoder_count_grids(model, n_rows))
    return 1;
  return n_rows % V5_ANCHORS == 0 && xpu_decoder_count_grids(model, n_rows / V5_ANCHORS) ? V5_ANCHORS : 0;
}

static gboolean is_table(const XpuNetworkOutput *output)
{
  const XpuShape *shape = &output->shape;
  return xpu_decoder_is_matrix(output) ||
         (xpu_type_is_float(output->type) && shape->rank == 2 && xpu_shape_count(shape) > 0 &&
          (shape->dims[0] > 1 || output->shape_output));
}

static gboolean is_map(const XpuModelView *model, const XpuNetworkOutput *output)
{
  const gint64 *dims = output->shape.dims;
  return xpu_type_is_float(output->type) && (output->shape.rank == 4 || output->shape.rank == 5) &&
         dims[0] == 1 && xpu_shape_count(&output->shape) && !output->shape_output &&
         ABS(dims[2] * model->width - dims[3] * model->height) <= MAX(model->width, model->height);
}

/* Some exports also give the raw heads that the rows were made from, as [1, anchors, H, W, fields] or
 * [1, channels, H, W]. They have as many cells in all as the rows do. Returns the anchors, or 0. */
static int match_raw_heads(const XpuModelView *model, const XpuYoloOutputs *found, gint64 n_rows)
{
  gint64 n_cells = 0;
  for (guint i = 0; i < model->n_outputs; i++)
    if (i != found->rows.output && (int)i != found->prototypes)
      n_cells += model->outputs[i].shape.dims[2] * model->outputs[i].shape.dims[3];
  return n_cells && n_rows % n_cells == 0 && n_rows / n_cells <= V5_ANCHORS + 1 ? (int)(n_rows / n_cells) : 0;
}

static gboolean share_out(const XpuModelView *model, XpuYoloOutputs *found)
{
  guint n_tables = 0, n_flat_maps = 0, flat_map = 0;
  for (guint i = 0; i < model->n_outputs; i++) {
    const XpuNetworkOutput *output = &model->outputs[i];
    if (is_table(output)) {
      found->rows.output = i;
      n_tables++;
    } else if (!is_map(model, output)) {
      return FALSE;
    } else if (output->shape.rank == 4) {
      flat_map = i;
      n_flat_maps++;
    }
  }
  found->prototypes = n_flat_maps == 1 ? (int)flat_map : -1;
  return n_tables == 1;
}

gboolean xpu_yolo_find_outputs(const XpuModelView *model, gint64 n_extras, XpuYoloOutputs *found)
{
  *found = (XpuYoloOutputs){0};
  if (!share_out(model, found))
    return FALSE;
  const XpuNetworkOutput *output = &model->outputs[found->rows.output];
  gint64 a = output->shape.dims[output->shape.rank - 2], b = output->shape.dims[output->shape.rank - 1];
  gboolean has_raw_heads = model->n_outputs > 1U + (found->prototypes >= 0);
  int down = has_raw_heads ? match_raw_heads(model, found, a) : xpu_yolo_count_anchors(model, a);
  int across = has_raw_heads ? match_raw_heads(model, found, b) : xpu_yolo_count_anchors(model, b);
  if (has_raw_heads && !down && !across)
    return FALSE;
  n_extras = found->prototypes >= 0 ? model->outputs[found->prototypes].shape.dims[1] : n_extras;
  /* A list may have fewer rows than fields, and may have one field more for an angle or an image's number. */
  gboolean is_list = b == LISTED_FIELDS + n_extras || b == LISTED_FIELDS + 1;
  found->is_counted = output->shape_output != 0;
  found->fields_first = !found->is_counted && (across == 1 || (!down && (across || (!is_list && a < b))));
  found->anchors = found->is_counted ? 0 : found->fields_first ? across : down;
  found->rows = found->fields_first ? (XpuRows){found->rows.output, b, a, .row_stride = 1, .field_stride = b}
                                    : (XpuRows){found->rows.output, a, b, .row_stride = b, .field_stride = 1};
  return found->rows.n_fields > XPU_BOX_FIELDS;
}
