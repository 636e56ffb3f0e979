/* One vector that stands for what a picture shows, as for recognising faces, or for search. */
#include "decoders/decoders-glsl.h"
#include "decoders/decoding.h"
#include "decoders/evidence.h"

/* A shorter vector is read when the user asks, but is not offered. */
enum { SHORTEST_USUAL = 32 };

/* As in kernels/embedding.glsl. */
enum { IS_VECTOR, IS_ZERO, IS_NOT_FINITE };

typedef struct {
  guint32 state;
  float values[];
} Embedding;

static gboolean is_vector(const XpuNetworkOutput *output)
{
  gint64 longest = 1;
  for (int i = 0; i < output->shape.rank; i++)
    longest = MAX(longest, output->shape.dims[i]);
  return xpu_type_is_float(output->type) && !output->shape_output && longest > 1 &&
         longest == xpu_shape_count(&output->shape);
}

/* Some exports also give the vector's length, a feature map, or the scores that they were trained on. */
static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  guint n_vectors = 0, n_named = 0;
  for (guint i = 0; i < model->n_outputs; i++) {
    if (!is_vector(&model->outputs[i]))
      continue;
    gboolean is_named = xpu_decoder_is_named(&model->outputs[i], "embed feat");
    if (is_named || !n_vectors)
      head->sources[0] = i;
    n_vectors++;
    n_named += is_named;
  }
  if (!model->chosen || !n_vectors)
    return FALSE;
  if (n_vectors > 1 && n_named != 1) {
    head->seen = "It has several vectors, and no one of them has \"embed\" or \"feat\" in its name.";
    return FALSE;
  }
  head->n_candidates = xpu_shape_count(&model->outputs[head->sources[0]].shape);
  head->is_far_fetched = head->n_candidates < SHORTEST_USUAL;
  if (model->sees_aligned_faces) /* as ArcFace and its successors were trained */
    head->preprocessing = (XpuPreprocessing){
        XPU_RESIZE_STRETCH, XPU_ORDER_RGB, 0, {127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}};
  return TRUE;
}

static gint64 result_bytes(const XpuDecoding *decoding, gint64 count)
{
  return (gint64)sizeof(Embedding) + decoding->description->head.n_candidates * (gint64)sizeof(float);
}

static void assemble(XpuAssembly *assembly, gconstpointer data)
{
  const XpuDecodeJob *job = data;
  xpu_decode_open_kernel(assembly, job);
  xpu_decode_bind_gathered(assembly, job);
  xpu_decode_close_kernel(assembly, job, FALSE, (const char *[]){NULL});
  xpu_decode_set_grid(assembly, job, XPU_DECODE_THREADS);
}

static gboolean add_stage(const XpuDecodeJob *job, XpuDecodeStage stage, GError **error)
{
  return stage != XPU_DECODE_READ || xpu_assemble_into(job->graph, job->variants, assemble, job, error);
}

/* A vector of zeros points nowhere, so its object gets none. */
static XpuCoverage read_embedding(const XpuDecoding *decoding, const void *results,
                                  const XpuResultOrigin *origin, GArray *findings)
{
  const Embedding *found = results;
  if (found->state == IS_VECTOR) {
    XpuFinding *finding = xpu_findings_add(findings, origin->parent);
    finding->embedding_size = decoding->description->head.n_candidates;
    finding->embedding = g_memdup2(found->values, finding->embedding_size * sizeof(float));
  }
  return found->state == IS_NOT_FINITE ? XPU_COVERAGE_NOT_FINITE : XPU_COVERAGE_FULL;
}

static const XpuResultKind RESULTS = {
    .is_gathered = TRUE,
    .result_bytes = result_bytes,
    .add_stage = add_stage,
    .read = read_embedding,
};

const XpuDecoder XPU_DECODER_EMBEDDING = {
    .name = "embedding",
    .description = "A vector of length 1 for the frame, or for each object",
    .expects = "a vector of floats, such as [1, 512]",
    .preprocessing = {XPU_RESIZE_STRETCH,
                      XPU_ORDER_RGB,
                      0,
                      {123.675F, 116.28F, 103.53F},
                      {58.395F, 57.12F, 57.375F},
                      .antialiases = TRUE},
    .results = &RESULTS,
    .recognise = recognise,
    .glsl = EMBEDDING_GLSL,
};
