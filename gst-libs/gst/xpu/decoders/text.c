/* A line of text, from a model that was trained with CTC. It scores every symbol at each step along the line.
 * The text is the best symbols, without repeats and then without blanks. */
#include "base/error.h"
#include "base/glsl.h"
#include "decoders/alphabet.h"
#include "decoders/decoders-glsl.h"
#include "decoders/decoding.h"
#include "decoders/evidence.h"

enum { MOST_STEPS = G_MAXUINT16 }; /* which any device has workgroups for */

/* As in kernels/text.glsl. The results of one piece of a line are a list of these. */
typedef struct {
  guint32 symbol;
  float probability; /* negative if a score was not finite */
} Step;

/* What the pieces are joined into. */
typedef struct {
  gboolean is_not_finite;
  float confidence;
  char text[];
} Reading;

/* Finds the two axes that are longer than 1, between or beside which the batch may be. */
static gboolean find_table(const XpuNetworkOutput *output, gint64 lengths[2])
{
  int count = 0;
  for (int i = 0; i < output->shape.rank; i++)
    if (output->shape.dims[i] != 1 && count++ < 2)
      lengths[count - 1] = output->shape.dims[i];
  return count == 2 && output->shape.rank <= 3 && xpu_type_is_float(output->type) && !output->shape_output &&
         lengths[0] && lengths[1];
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  gint64 lengths[2];
  if (!model->chosen || !find_table(model->outputs, lengths))
    return FALSE;
  gboolean has_symbols_first =
      !xpu_alphabet_fits(model->labels, lengths[1]) && xpu_alphabet_fits(model->labels, lengths[0]);
  XpuActivation activation = model->hints.activation;
  head->is_far_fetched = TRUE;
  head->n_candidates = lengths[has_symbols_first];
  head->n_classes = lengths[!has_symbols_first];
  xpu_glsl_define_all(head->defines,
                      (XpuGlslDefine[]){{"STEP_STRIDE", has_symbols_first ? 1 : lengths[1]},
                                        {"SYMBOL_STRIDE", has_symbols_first ? lengths[1] : 1},
                                        {"ACTIVATED", activation ? activation == XPU_ACTIVATION_NONE
                                                                 : model->outputs->has_softmax},
                                        {0}});
  return head->n_candidates <= MOST_STEPS;
}

static gint64 result_bytes(const XpuDecoding *decoding, gint64 count)
{
  return decoding->description->head.n_candidates * (gint64)sizeof(Step);
}

static void assemble(XpuAssembly *assembly, gconstpointer data)
{
  const XpuDecodeJob *job = data;
  xpu_decode_open_kernel(assembly, job);
  xpu_decode_bind_gathered(assembly, job);
  xpu_decode_close_kernel(assembly, job, FALSE, (const char *[]){NULL});
  xpu_decode_set_grid(assembly, job, job->decoding->description->head.n_candidates * XPU_DECODE_THREADS);
}

static gboolean add_stage(const XpuDecodeJob *job, XpuDecodeStage stage, GError **error)
{
  return stage != XPU_DECODE_READ || xpu_assemble_into(job->graph, job->variants, assemble, job, error);
}

/* Two pieces may see one symbol a step apart, and a seam between those would lose or double it. So the seam
 * is where they agree on both sides, as near as can be to the middle of the @count steps that they share. */
static guint find_seam(const Step *left, const Step *right, guint count)
{
  for (guint i = 0; i + 2 < count; i++) {
    guint at = i % 2 ? count / 2 + (i + 1) / 2 : count / 2 - i / 2;
    if (left[at - 1].symbol == right[at - 1].symbol && left[at].symbol == right[at].symbol)
      return at;
  }
  return count / 2;
}

static GBytes *spell(const GArray *alphabet, const Step *steps, guint count)
{
  g_autoptr(GString) text = g_string_new(NULL);
  gboolean is_not_finite = FALSE;
  double sum = 0;
  guint n_symbols = 0;
  for (guint i = 0; i < count; i++) {
    GQuark symbol = g_array_index(alphabet, GQuark, steps[i].symbol);
    is_not_finite |= !(steps[i].probability >= 0);
    if (!symbol || (i && steps[i].symbol == steps[i - 1].symbol))
      continue;
    g_string_append(text, g_quark_to_string(symbol));
    sum += steps[i].probability;
    n_symbols++;
  }
  gsize length = strlen(g_strstrip(text->str)) + 1;
  Reading *reading = g_malloc(sizeof *reading + length);
  reading->is_not_finite = is_not_finite;
  reading->confidence = length > 1 && !is_not_finite ? (float)(sum / n_symbols) : 0;
  memcpy(reading->text, text->str, length);
  return g_bytes_new_take(reading, sizeof *reading + length);
}

static GBytes *join_pieces(const XpuDecoding *decoding, const void *const *pieces, guint count, guint stride)
{
  guint n_steps = decoding->description->head.n_candidates, total = (count - 1) * stride + n_steps;
  g_autofree Step *steps = g_new0(Step, total);
  for (guint i = 0; i < count; i++) {
    const Step *piece = pieces[i];
    Step *place = steps + (gsize)i * stride;
    guint seam = i ? find_seam(place, piece, n_steps - stride) : 0;
    memcpy(place + seam, piece + seam, (n_steps - seam) * sizeof *piece);
  }
  return spell(decoding->description->labels, steps, total);
}

static float confidence(const void *results)
{
  return ((const Reading *)results)->confidence;
}

static XpuCoverage read_text(const XpuDecoding *decoding, const void *results, const XpuResultOrigin *origin,
                             GArray *findings)
{
  const Reading *reading = results;
  if (reading->confidence > 0 && reading->confidence >= origin->thresholds.threshold) {
    XpuFinding *finding = xpu_findings_add(findings, origin->parent);
    finding->text = g_strdup(reading->text);
    finding->text_confidence = reading->confidence;
  }
  return reading->is_not_finite ? XPU_COVERAGE_NOT_FINITE : XPU_COVERAGE_FULL;
}

static const XpuResultKind RESULTS = {
    .is_gathered = TRUE,
    .result_bytes = result_bytes,
    .add_stage = add_stage,
    .join_pieces = join_pieces,
    .confidence = confidence,
    .read = read_text,
};

/* As PaddleOCR's. Its padding is 0 once it is normalised. */
const XpuDecoder XPU_DECODER_TEXT = {
    .name = "text",
    .description = "Read a line of text",
    .expects = "CTC's scores, as [1, steps, symbols], [steps, 1, symbols] or [1, symbols, steps]",
    .preprocessing = {XPU_RESIZE_LETTERBOX_TOP_LEFT,
                      XPU_ORDER_BGR,
                      128,
                      {127.5F, 127.5F, 127.5F},
                      {127.5F, 127.5F, 127.5F}},
    .usual_size = {960, 48},
    .results = &RESULTS,
    .recognise = recognise,
    .glsl = TEXT_GLSL,
};
