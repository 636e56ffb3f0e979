/* Objects and classes. Both are the best few of the candidates in a model's output, after a threshold and
 * suppression, with keypoints or a mask for each object if the head has any. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "decoders/decoders-glsl.h"
#include "decoders/decoding.h"
#include "decoders/head-file.h"
#include "decoders/labels.h"
#include "decoders/maps.h"
#include "decoders/proof.h"

enum { WORD = sizeof(guint32) };

/* As in kernels/select.glsl. */
typedef struct {
  float box[4]; /* corners, in the input's pixels */
  float score;
  guint32 class_index, index;
  float angle;
} Candidate;

/* The results, best first. The details of each follow the last. The scratch list of all the candidates that
 * pass the threshold has the same form, with no details. */
typedef struct {
  XpuResultHeader header;
  Candidate items[];
} Candidates;

/* As in kernels/mask.glsl. Each row has room for the head's mask_side. */
typedef struct {
  guint32 width, height;
  guint32 bits[];
} MaskBits;

static gint64 mask_words(const XpuHead *head)
{
  return (gint64)head->mask_side * head->mask_side / 32;
}

static gint64 detail_bytes(const XpuHead *head)
{
  return head->mask_side ? (gint64)sizeof(MaskBits) + mask_words(head) * WORD
                         : (gint64)sizeof(XpuKeypoint) * head->n_keypoints;
}

static gint64 scratch_bytes(const XpuDecoding *decoding)
{
  return (gint64)sizeof(Candidates) + decoding->description->head.n_candidates * (gint64)sizeof(Candidate);
}

static gint64 result_bytes(const XpuDecoding *decoding, gint64 count)
{
  const XpuHead *head = &decoding->description->head;
  return (gint64)sizeof(Candidates) +
         MIN(count, head->n_candidates) * ((gint64)sizeof(Candidate) + detail_bytes(head));
}

static guint32 count_results(const void *results)
{
  return ((const Candidates *)results)->header.count;
}

static void assemble_read(XpuAssembly *assembly, gconstpointer data)
{
  const XpuDecodeJob *job = data;
  xpu_decode_open_kernel(assembly, job);
  xpu_decode_bind_list(assembly, "list", "Candidate", "candidates", job->scratch, XPU_READS | XPU_WRITES);
  xpu_decode_close_kernel(assembly, job, TRUE, (const char *[]){CANDIDATES_GLSL, NULL});
  xpu_decode_set_grid(assembly, job, job->decoding->description->head.n_candidates);
}

static void assemble_suppress(XpuAssembly *assembly, gconstpointer data)
{
  const XpuDecodeJob *job = data;
  const XpuHead *head = &job->decoding->description->head;
  xpu_decode_open_kernel(assembly, job);
  xpu_assembly_key(assembly, head->suppresses);
  xpu_assembly_key(assembly, head->is_oriented);
  xpu_decode_bind_list(assembly, "list", "Candidate", "candidates", job->scratch, XPU_READS | XPU_WRITES);
  xpu_decode_bind_list(assembly, "found", "Candidate", "results", job->results, XPU_WRITES);
  xpu_assembly_print(assembly, "#define SUPPRESSES %d\n#define ORIENTED %d\n%s", head->suppresses,
                     head->is_oriented, SUPPRESS_GLSL);
  assembly->launch.grid[0] = assembly->launch.grid[1] = assembly->launch.grid[2] = 1;
}

static void assemble_detail(XpuAssembly *assembly, gconstpointer data)
{
  const XpuDecodeJob *job = data;
  const XpuDescription *description = job->decoding->description;
  const XpuHead *head = &description->head;
  float picture[4];
  xpu_placement_picture(&job->placement, description->setup.width, description->setup.height, picture);
  xpu_decode_open_kernel(assembly, job);
  xpu_assembly_floats(assembly, "picture", picture, 4);
  xpu_assembly_array(assembly, "uint", "words", job->results, XPU_READS | XPU_WRITES);
  xpu_assembly_print(assembly, "#define DETAIL_WORDS %uu\n", (guint)(detail_bytes(head) / WORD));
  xpu_decode_close_kernel(assembly, job, FALSE,
                          (const char *[]){DETAILS_GLSL, head->mask_side ? MASK_GLSL : KEYPOINTS_GLSL, NULL});
  assembly->launch.grid[0] =
      xpu_div_up(head->mask_side ? mask_words(head) : head->n_keypoints, XPU_DECODE_THREADS);
  assembly->launch.grid[1] = MIN(head->n_candidates, job->thresholds.max_results);
  assembly->launch.grid[2] = 1;
}

static gboolean add_stage(const XpuDecodeJob *job, XpuDecodeStage stage, GError **error)
{
  const XpuHead *head = &job->decoding->description->head;
  gboolean has_details = detail_bytes(head) > 0;
  XpuAssembler *const assemblers[XPU_N_DECODE_STAGES] = {[XPU_DECODE_READ] = assemble_read,
                                                         [XPU_DECODE_SUPPRESS] = assemble_suppress,
                                                         [XPU_DECODE_DETAIL] =
                                                             has_details ? assemble_detail : NULL};
  if (stage == XPU_DECODE_CLEAR && job->graph)
    xpu_graph_add_fill(job->graph,
                       (XpuView){job->scratch.buffer, job->scratch.offset, sizeof(XpuResultHeader)}, 0);
  if (!assemblers[stage] || xpu_assemble_into(job->graph, job->variants, assemblers[stage], job, error))
    return TRUE;
  if (head->file)
    xpu_glsl_name_fault(head->file, error);
  return FALSE;
}

static gboolean weigh(XpuDecoding *decoding, const void *results, GError **error)
{
  return xpu_proof_weigh(decoding, &((const Candidates *)results)->header, error);
}

static void read_keypoints(const XpuKeypoint *found, guint count, const float scale[2],
                           const XpuResultOrigin *origin, XpuFinding *object)
{
  object->keypoints = g_memdup2(found, count * sizeof *found);
  object->n_keypoints = count;
  for (XpuKeypoint *point = object->keypoints; point < object->keypoints + count; point++) {
    point->x *= scale[0];
    point->y *= scale[1];
    xpu_result_origin_point(origin, &point->x, &point->y);
    if (!isfinite(point->x + point->y + point->confidence))
      *point = (XpuKeypoint){0};
  }
}

/* It covers the part of the object's box that is in the picture. */
static void read_mask(const XpuDescription *description, const MaskBits *found, const Candidate *item,
                      const XpuResultOrigin *origin, XpuMask *mask)
{
  guint side = description->head.mask_side;
  float picture[4], covered[4];
  xpu_placement_picture(&origin->placement, description->setup.width, description->setup.height, picture);
  for (int i = 0; i < 4; i++)
    covered[i] = CLAMP(item->box[i], picture[i % 2], picture[i % 2 + 2]);
  if (!xpu_result_origin_box(origin, covered, &mask->box))
    return;
  mask->width = MIN(found->width, side);
  mask->height = MIN(found->height, side);
  gint64 stride = xpu_round_up(mask->width, 4);
  mask->pixels = g_malloc0(stride * mask->height);
  for (guint y = 0; y < mask->height; y++)
    for (guint x = 0; x < mask->width; x++)
      mask->pixels[y * stride + x] = found->bits[(y * side + x) / 32] >> x % 32 & 1;
  xpu_result_origin_mask(origin, covered, mask);
}

/* A model that lists its best objects has a limit of its own. A short list is full by design, as that of a
 * model which always finds one object is. */
static gboolean fills_own_list(const XpuHead *head, const XpuResultHeader *header)
{
  enum { SHORT_LIST = 50 };
  return !head->suppresses && head->n_candidates > SHORT_LIST && header->n_confident == head->n_candidates;
}

static XpuCoverage read_objects(const XpuDecoding *decoding, const void *results,
                                const XpuResultOrigin *origin, GArray *findings)
{
  const XpuDescription *description = decoding->description;
  const XpuHead *head = &description->head;
  const Candidates *found = results;
  /* Suppression gives the same in either unit, so boxes whose unit was open are scaled only here. */
  gboolean scales = decoding->units == XPU_UNITS_FRACTIONS;
  const float scale[] = {scales ? (float)description->setup.width : 1,
                         scales ? (float)description->setup.height : 1};
  gboolean is_turned = XPU_HAS_ORIENTED_BOXES && !xpu_placement_follows_axes(&origin->placement);
  for (guint i = 0; i < found->header.count; i++) {
    const Candidate *item = &found->items[i];
    const void *details = (const char *)&found->items[found->header.count] + i * detail_bytes(head);
    GstVideoRectangle box;
    float corners[4], angle = item->angle;
    for (int j = 0; j < 4; j++)
      corners[j] = item->box[j] * scale[j % 2];
    if (angle != 0 || is_turned ? !xpu_result_origin_oriented_box(origin, corners, &angle, &box)
                                : !xpu_result_origin_box(origin, corners, &box))
      continue;
    XpuFinding *object = xpu_findings_add(findings, origin->parent);
    object->is_object = TRUE;
    object->label = xpu_labels_get(description->labels, item->class_index);
    object->confidence = MIN(item->score, 1);
    object->box = box;
    object->angle = angle;
    if (head->n_keypoints)
      read_keypoints(details, head->n_keypoints, scale, origin, object);
    if (head->mask_side)
      read_mask(description, details, item, origin, &object->mask);
  }
  if (found->header.is_not_finite)
    return XPU_COVERAGE_NOT_FINITE;
  return found->header.has_more || fills_own_list(head, &found->header) ? XPU_COVERAGE_TRUNCATED
                                                                        : XPU_COVERAGE_FULL;
}

static XpuCoverage read_classes(const XpuDecoding *decoding, const void *results,
                                const XpuResultOrigin *origin, GArray *findings)
{
  const Candidates *found = results;
  guint count = found->header.count;
  if (count) {
    XpuFinding *finding = xpu_findings_add(findings, origin->parent);
    finding->n_classes = count;
    finding->classes = g_new(GQuark, count);
    finding->scores = g_new(float, count);
    for (guint i = 0; i < count; i++) {
      finding->classes[i] = xpu_labels_get(decoding->description->labels, found->items[i].class_index);
      finding->scores[i] = MIN(found->items[i].score, 1);
    }
  }
  return found->header.is_not_finite ? XPU_COVERAGE_NOT_FINITE : XPU_COVERAGE_FULL;
}

const XpuResultKind XPU_RESULTS_OBJECTS = {
    .has_labels = TRUE,
    .may_be_objects = TRUE,
    .scratch_bytes = scratch_bytes,
    .result_bytes = result_bytes,
    .count = count_results,
    .add_stage = add_stage,
    .weigh = weigh,
    .read = read_objects,
};

const XpuResultKind XPU_RESULTS_CLASSES = {
    .has_labels = TRUE,
    .scratch_bytes = scratch_bytes,
    .result_bytes = result_bytes,
    .count = count_results,
    .add_stage = add_stage,
    .weigh = weigh,
    .read = read_classes,
};
