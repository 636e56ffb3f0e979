/* Lines of text, from a model that was trained with DB (differentiable binarisation), such as PaddleOCR's.
 * Its map marks the middle of each line. The device cuts that to a byte for each cell, and the host finds the
 * blobs and grows each to its line's size. */
#include "base/error.h"
#include "base/glsl.h"
#include "base/numbers.h"
#include "decoders/blobs.h"
#include "decoders/decoders-glsl.h"
#include "decoders/labels.h"
#include "decoders/maps.h"

/* A box grows on each side by this times its area over its perimeter, as training shrank it. */
static const double UNCLIP_RATIO = 1.6;
/* A box that is this much longer than wide runs along its length, even downwards. */
static const double LEAST_LINE_ASPECT = 1.5;
/* A line that rises more steeply is taken for a column, which is read from the top. */
static const double STEEPEST_RISE = -75 * G_PI / 180;
/* In cells. Anything thinner is a speck. */
static const double LEAST_THICKNESS = 2.5;
/* In radians. Anything less is rounding. */
static const double LEAST_ANGLE = 1e-6;

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  if (!model->chosen || !xpu_map_find_size(model->outputs, &head->map) ||
      !xpu_map_has_shape_of_input(model, head->map))
    return FALSE;
  gboolean is_logit = model->hints.activation ? model->hints.activation == XPU_ACTIVATION_SIGMOID
                                              : xpu_network_tail(model->network, 0, FALSE) != XPU_TAIL_OTHER;
  head->is_far_fetched = head->is_oriented = head->finds_lines = TRUE;
  head->n_classes = 1;
  head->label = "text";
  xpu_glsl_define_all(head->defines, (XpuGlslDefine[]){{"MAP_WIDTH", head->map.width},
                                                       {"MAP_HEIGHT", head->map.height},
                                                       {"SIGMOID", is_logit},
                                                       {0}});
  return TRUE;
}

static gint64 result_bytes(const XpuDecoding *decoding, gint64 count)
{
  XpuSize map = decoding->description->head.map;
  return (gint64)sizeof(XpuResultHeader) + xpu_round_up(map.width, 4) * map.height;
}

static void assemble(XpuAssembly *assembly, gconstpointer data)
{
  const XpuDecodeJob *job = data;
  xpu_decode_open_kernel(assembly, job);
  xpu_decode_bind_list(assembly, "found", "uint", "words", job->results, XPU_WRITES);
  xpu_decode_close_kernel(assembly, job, FALSE, (const char *[]){NULL});
  xpu_decode_set_grid(assembly, job, result_bytes(job->decoding, 1) / 4);
}

static gboolean add_stage(const XpuDecodeJob *job, XpuDecodeStage stage, GError **error)
{
  if (stage == XPU_DECODE_CLEAR && job->graph)
    xpu_graph_add_fill(job->graph,
                       (XpuView){job->results.buffer, job->results.offset, sizeof(XpuResultHeader)}, 0);
  return stage != XPU_DECODE_READ || xpu_assemble_into(job->graph, job->variants, assemble, job, error);
}

static gboolean weigh(XpuDecoding *decoding, const void *results, GError **error)
{
  return !((const XpuResultHeader *)results)->wild_score ||
         xpu_fail(
             error, XPU_ERROR_INVALID,
             "%s: decoder=text-boxes needs a map of probabilities, but the model gives numbers outside 0 "
             "to 1. If they are logits, give xpu-activation=sigmoid in a .modelinfo file.",
             decoding->description->head.model);
}

/* The same rectangle, with its width a quarter turn further. */
static void turn_sides(XpuBlob *line)
{
  double width = line->width;
  line->width = line->height;
  line->height = width;
  line->angle += G_PI / 2;
}

/* Grows a blob to its line, whose width then runs as the text does. */
static void grow(XpuBlob *line)
{
  double margin = UNCLIP_RATIO * line->width * line->height / (2 * (line->width + line->height));
  line->width += 2 * margin;
  line->height += 2 * margin;
  if (line->height > line->width)
    turn_sides(line);
  if (line->width < LEAST_LINE_ASPECT * line->height && fabs(remainder(line->angle, G_PI)) > G_PI / 4)
    turn_sides(line);
  line->angle = remainder(line->angle, G_PI);
  line->angle += line->angle < STEEPEST_RISE ? G_PI : 0;
}

/* @to_frame takes the line's own coordinates to those of the origin's box, and stretches nothing. */
static void place(const XpuBlob *line, const XpuAffine *to_frame, const XpuResultOrigin *origin,
                  XpuFinding *object)
{
  double centre[] = {line->centre[0], line->centre[1]}, c = cos(line->angle), s = sin(line->angle);
  double across[] = {c, s}, down[] = {-s, c};
  XpuAffine turn = {.xx = to_frame->xx, .xy = to_frame->xy, .yx = to_frame->yx, .yy = to_frame->yy};
  xpu_affine_apply(to_frame, centre);
  xpu_affine_apply(&turn, across);
  xpu_affine_apply(&turn, down);
  int width = MAX((int)round(line->width), 1), height = MAX((int)round(line->height), 1);
  double angle = width >= height ? atan2(across[1], across[0]) : atan2(-down[0], down[1]);
  /* A box with no angle is read as the picture is shown. So a column that lies level in a sideways frame
   * keeps one. */
  if (fabs(angle) < LEAST_ANGLE)
    angle = fabs(line->angle) < LEAST_ANGLE ? 0 : LEAST_ANGLE;
  object->angle = (float)angle;
  object->box = (GstVideoRectangle){origin->box.x + (int)round(centre[0] - width / 2.0),
                                    origin->box.y + (int)round(centre[1] - height / 2.0), width, height};
}

static int best_first(gconstpointer a, gconstpointer b)
{
  double x = ((const XpuBlob *)a)->mean, y = ((const XpuBlob *)b)->mean;
  return (x < y) - (x > y);
}

/* The blobs are measured in the frame's pixels, but upright. So a stretched input skews no box. */
static XpuCoverage read_lines(const XpuDecoding *decoding, const void *results, const XpuResultOrigin *origin,
                              GArray *findings)
{
  const XpuResultHeader *header = results;
  const XpuInferenceSetup *setup = &decoding->description->setup;
  XpuSize map = decoding->description->head.map;
  XpuAffine back = xpu_placement_to_pixels(&origin->placement, origin->box.w, origin->box.h);
  double scale[] = {hypot(back.xx, back.yx), hypot(back.xy, back.yy)};
  double cell[] = {(double)setup->width / map.width, (double)setup->height / map.height};
  double pitch[] = {cell[0] * scale[0], cell[1] * scale[1]};
  XpuAffine to_frame = xpu_affine_join(&(XpuAffine){.xx = 1 / scale[0], .yy = 1 / scale[1]}, &back);
  float picture[4];
  int cells[4];
  xpu_placement_picture(&origin->placement, setup->width, setup->height, picture);
  for (int i = 0; i < 4; i++)
    cells[i] = (int)round(picture[i] / cell[i % 2]);
  g_autoptr(GArray) lines =
      xpu_blobs_find((const guint8 *)(header + 1), xpu_round_up(map.width, 4), cells, pitch);
  g_array_sort(lines, best_first);
  guint count = 0;
  for (guint i = 0; i < lines->len; i++) {
    XpuBlob *line = &g_array_index(lines, XpuBlob, i);
    float confidence = (float)(line->mean / G_MAXUINT8);
    if (confidence < origin->thresholds.threshold ||
        MIN(line->width, line->height) < LEAST_THICKNESS * MIN(pitch[0], pitch[1]))
      continue;
    if (++count > origin->thresholds.max_results)
      break;
    XpuFinding *object = xpu_findings_add(findings, origin->parent);
    object->is_object = TRUE;
    object->label = xpu_labels_get(decoding->description->labels, 0);
    object->confidence = confidence;
    grow(line);
    place(line, &to_frame, origin, object);
  }
  if (header->is_not_finite)
    return XPU_COVERAGE_NOT_FINITE;
  return count > origin->thresholds.max_results ? XPU_COVERAGE_TRUNCATED : XPU_COVERAGE_FULL;
}

static const XpuResultKind RESULTS = {
    .has_labels = TRUE,
    .may_be_objects = TRUE,
    .result_bytes = result_bytes,
    .add_stage = add_stage,
    .weigh = weigh,
    .read = read_lines,
};

/* As PaddleOCR's, which applies ImageNet's statistics to blue, green and red in that order. */
const XpuDecoder XPU_DECODER_TEXT_BOXES = {
    .name = "text-boxes",
    .description = "An oriented box for each line of text",
    .expects = "a map of one channel in the input's shape, as [1, 1, H, W], [1, H, W, 1] or [1, H, W]",
    .preprocessing = {XPU_RESIZE_LETTERBOX_TOP_LEFT,
                      XPU_ORDER_BGR,
                      0,
                      {123.675F, 116.28F, 103.53F},
                      {58.395F, 57.12F, 57.375F}},
    .usual_size = {960, 960},
    .results = &RESULTS,
    .recognise = recognise,
    .glsl = TEXT_BOXES_GLSL,
};
