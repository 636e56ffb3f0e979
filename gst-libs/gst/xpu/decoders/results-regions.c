/* One mask of the whole picture, whose regions are the classes. The results are a header, and then a byte for
 * each pixel of the input, in rows of whole words. The classes that are not kept all go to the first of
 * those. */
#include "base/numbers.h"
#include "decoders/decoders-glsl.h"
#include "decoders/decoding.h"
#include "decoders/labels.h"
#include "decoders/maps.h"

enum { N_REGIONS = G_MAXUINT8 + 1 };

static gint64 result_bytes(const XpuDecoding *decoding, gint64 count)
{
  const XpuInferenceSetup *setup = &decoding->description->setup;
  return (gint64)sizeof(XpuResultHeader) + xpu_round_up(setup->width, 4) * setup->height;
}

static void assemble_read(XpuAssembly *assembly, gconstpointer data)
{
  const XpuDecodeJob *job = data;
  guint dropped = job->decoding->first_dropped % N_REGIONS;
  xpu_decode_open_kernel(assembly, job);
  xpu_decode_bind_list(assembly, "found", "uint", "words", job->results, XPU_WRITES);
  xpu_assembly_key(assembly, dropped);
  xpu_assembly_print(assembly, "#define DROPPED_REGION %uu\n", dropped);
  xpu_decode_close_kernel(assembly, job, TRUE, (const char *[]){REGIONS_GLSL, NULL});
  xpu_decode_set_grid(assembly, job, result_bytes(job->decoding, 1) / 4);
}

static gboolean add_stage(const XpuDecodeJob *job, XpuDecodeStage stage, GError **error)
{
  if (stage == XPU_DECODE_CLEAR && job->graph)
    xpu_graph_add_fill(job->graph,
                       (XpuView){job->results.buffer, job->results.offset, sizeof(XpuResultHeader)}, 0);
  return stage != XPU_DECODE_READ || xpu_assemble_into(job->graph, job->variants, assemble_read, job, error);
}

/* Takes the part of the @bytes that the @picture covers, which leaves out the letterbox bars. */
static void copy_mask(const guint8 *bytes, gint64 input_width, const float picture[4], XpuMask *mask)
{
  mask->width = (guint)(picture[2] - picture[0]);
  mask->height = (guint)(picture[3] - picture[1]);
  gint64 stride = xpu_round_up(mask->width, 4), input_stride = xpu_round_up(input_width, 4);
  const guint8 *corner = bytes + (gint64)picture[1] * input_stride + (gint64)picture[0];
  mask->pixels = g_malloc0(stride * mask->height);
  for (guint y = 0; y < mask->height; y++)
    memcpy(mask->pixels + y * stride, corner + y * input_stride, mask->width);
}

static void name_regions(const XpuDecoding *decoding, XpuFinding *finding)
{
  XpuMask *mask = &finding->mask;
  gint64 stride = xpu_round_up(mask->width, 4);
  gboolean is_present[N_REGIONS] = {0};
  for (guint y = 0; y < mask->height; y++)
    for (guint x = 0; x < mask->width; x++)
      is_present[mask->pixels[y * stride + x]] = TRUE;
  mask->regions = g_new(guint, N_REGIONS);
  finding->classes = g_new(GQuark, N_REGIONS);
  finding->scores = g_new(float, N_REGIONS);
  for (guint id = 0; id < N_REGIONS; id++) {
    if (!is_present[id])
      continue;
    guint at = finding->n_classes++;
    mask->regions[at] = id;
    finding->classes[at] = id == decoding->first_dropped ? xpu_labels_background()
                                                         : xpu_labels_get(decoding->description->labels, id);
    finding->scores[at] = -1; /* upstream's "undefined" */
  }
}

static XpuCoverage read_regions(const XpuDecoding *decoding, const void *results,
                                const XpuResultOrigin *origin, GArray *findings)
{
  const XpuInferenceSetup *setup = &decoding->description->setup;
  const XpuResultHeader *header = results;
  float picture[4];
  GstVideoRectangle box;
  xpu_placement_picture(&origin->placement, setup->width, setup->height, picture);
  if (xpu_result_origin_box(origin, picture, &box)) {
    XpuFinding *finding = xpu_findings_add(findings, origin->parent);
    finding->mask.box = box;
    copy_mask((const guint8 *)(header + 1), setup->width, picture, &finding->mask);
    xpu_result_origin_mask(origin, picture, &finding->mask);
    name_regions(decoding, finding);
  }
  return header->is_not_finite ? XPU_COVERAGE_NOT_FINITE : XPU_COVERAGE_FULL;
}

const XpuResultKind XPU_RESULTS_REGIONS = {
    .has_labels = TRUE,
    .newer_meta = "segmentation",
    .result_bytes = result_bytes,
    .add_stage = add_stage,
    .read = read_regions,
};
