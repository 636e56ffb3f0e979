/* A map of distances, or of their inverses. Its numbers are the model's own, and so is its resolution. */
#include "decoders/decoders-glsl.h"
#include "decoders/decoding.h"
#include "decoders/evidence.h"
#include "decoders/maps.h"

#include <math.h>

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  guint n_maps = 0;
  /* Some give a confidence or a field of view as well. */
  for (guint i = model->n_outputs; i-- > 0;)
    if (xpu_map_find_size(&model->outputs[i], &(XpuSize){0}) &&
        (!n_maps++ || !xpu_decoder_is_named(&model->outputs[i], "conf mask")))
      head->sources[0] = i;
  if (!model->chosen || !xpu_map_find_size(&model->outputs[head->sources[0]], &head->map))
    return FALSE;
  head->n_candidates = (gint64)head->map.width * head->map.height;
  head->is_far_fetched = !xpu_map_has_shape_of_input(model, head->map);
  return TRUE;
}

static gint64 result_bytes(const XpuDecoding *decoding, gint64 count)
{
  return decoding->description->head.n_candidates * (gint64)sizeof(float);
}

static void assemble(XpuAssembly *assembly, gconstpointer data)
{
  const XpuDecodeJob *job = data;
  xpu_decode_open_kernel(assembly, job);
  xpu_assembly_array(assembly, "float", "values", job->results, XPU_WRITES);
  xpu_decode_close_kernel(assembly, job, FALSE, (const char *[]){NULL});
  xpu_decode_set_grid(assembly, job, job->decoding->description->head.n_candidates);
}

static gboolean add_stage(const XpuDecodeJob *job, XpuDecodeStage stage, GError **error)
{
  return stage != XPU_DECODE_READ || xpu_assemble_into(job->graph, job->variants, assemble, job, error);
}

/* An infinity may be the sky. */
static gboolean has_nan(const float *values, gint64 count)
{
  int found = 0;
  for (gint64 i = 0; i < count; i++)
    found |= isnan(values[i]);
  return found != 0;
}

static XpuCoverage read_depth(const XpuDecoding *decoding, const void *results, const XpuResultOrigin *origin,
                              GArray *findings)
{
  const XpuHead *head = &decoding->description->head;
  const XpuInferenceSetup *setup = &decoding->description->setup;
  float picture[4];
  XpuDepth depth;
  if (has_nan(results, head->n_candidates))
    return XPU_COVERAGE_NOT_FINITE;
  xpu_placement_picture(&origin->placement, setup->width, setup->height, picture);
  if (!xpu_result_origin_box(origin, picture, &depth.box))
    return XPU_COVERAGE_FULL;
  XpuMapSampling sampling = xpu_map_sampling(
      origin, (float[]){0, 0, (float)setup->width, (float)setup->height}, head->map, &depth.box);
  depth.width = sampling.size.width;
  depth.height = sampling.size.height;
  depth.values = g_new(float, (gsize)depth.width *depth.height);
  for (guint y = 0; y < depth.height; y++)
    for (guint x = 0; x < depth.width; x++) {
      gint64 cell = xpu_map_sample(&sampling, x, y, head->map.width);
      depth.values[(gsize)y * depth.width + x] = cell < 0 ? NAN : ((const float *)results)[cell];
    }
  xpu_findings_add(findings, origin->parent)->depth = depth;
  return XPU_COVERAGE_FULL;
}

static const XpuResultKind RESULTS = {
    .result_bytes = result_bytes,
    .add_stage = add_stage,
    .read = read_depth,
};

const XpuDecoder XPU_DECODER_DEPTH = {
    .name = "depth",
    .description = "A depth for each pixel",
    .expects = "a map of one channel, as [1, 1, H, W], [1, H, W, 1] or [1, H, W]",
    .preprocessing =
        {XPU_RESIZE_STRETCH, XPU_ORDER_RGB, 0, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}},
    .results = &RESULTS,
    .recognise = recognise,
    .glsl = DEPTH_GLSL,
};
