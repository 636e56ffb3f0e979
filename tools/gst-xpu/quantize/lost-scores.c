#include "lost-scores.h"
#include "curve.h"

#include <math.h>

static const double COARSE_STEP = 0.1;
static const char ADVICE[] =
    "That happens when scores share a quantiser with boxes. Quantise the model in floats "
    "again with its last nodes left out, as `gst-xpu-1.0 quantize` does.";

/* What has become of the results of a sigmoid or softmax by some node. */
typedef struct {
  gboolean has_scores;
  gboolean has_others;      /* beside them, such as boxes */
  double span;              /* between what a score of 0 and one of 1 have become */
  const XpuNode *quantiser; /* the coarsest that they have been through, or NULL */
  double step;              /* of that, as a score */
} Scores;

static Scores after_move(const XpuNode *node, const Scores *all)
{
  Scores found = all[node->inputs[0]->id];
  if (node->kind != XPU_NODE_CONCAT) { /* A part of a mixture may have none of the scores. */
    gboolean takes_part = xpu_shape_count(&node->shape) < xpu_shape_count(&node->inputs[0]->shape);
    return found.has_others && takes_part && !found.quantiser ? (Scores){0} : found;
  }
  gboolean has_others = FALSE;
  for (guint i = 0; i < node->n_inputs; i++) {
    const Scores *piece = &all[node->inputs[i]->id];
    has_others |= !piece->has_scores || piece->has_others || piece->span != found.span;
    gboolean fares_worse = piece->step != found.step ? piece->step > found.step : piece->span < found.span;
    if (piece->has_scores && (!found.has_scores || fares_worse))
      found = *piece;
  }
  found.has_others = has_others;
  return found;
}

static Scores after_map(const XpuIr *ir, const XpuNode *node, const Scores *all)
{
  Scores found = all[node->inputs[0]->id], second = all[node->inputs[node->n_inputs - 1]->id];
  if (node->op == XPU_OP_CAST || !(found.has_scores || second.has_scores))
    return found;
  if (node->op == XPU_OP_ROUND) {
    if (1 / found.span > found.step) {
      found.quantiser = node;
      found.step = 1 / found.span;
    }
    return found;
  }
  if (node->op == XPU_OP_MUL && found.has_scores &&
      second.has_scores) { /* as objectness and a class's score */
    Scores product = second.step > found.step ? second : found;
    product.span = found.span * second.span;
    return product;
  }
  double number;
  if (node->n_inputs != 2 || !node_is_number(ir, node->inputs[found.has_scores], &number))
    return (Scores){0};
  gboolean is_divided = (node->op == XPU_OP_DIV || node->op == XPU_OP_EXACT_DIV) && found.has_scores;
  gboolean keeps_span =
      node->op == XPU_OP_ADD || node->op == XPU_OP_SUB || node->op == XPU_OP_MIN || node->op == XPU_OP_MAX;
  found = found.has_scores ? found : second;
  if (is_divided)
    found.span /= fabs(number);
  else if (node->op == XPU_OP_MUL)
    found.span *= fabs(number);
  else if (!keeps_span)
    return (Scores){0};
  return found;
}

static Scores find_coarsest(const XpuIr *ir, const char **output)
{
  g_autofree Scores *all = g_new0(Scores, ir->nodes->len + 1);
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    if (node->is_constant)
      continue;
    if (node->kind == XPU_NODE_SOFTMAX || (node->kind == XPU_NODE_MAP && node->op == XPU_OP_SIGMOID))
      all[i] = (Scores){.has_scores = TRUE, .span = 1};
    else if (node->kind == XPU_NODE_MAP)
      all[i] = after_map(ir, node, all);
    else if (xpu_node_moves(node))
      all[i] = after_move(node, all);
    else if (node->kind == XPU_NODE_REDUCE && node->op == XPU_OP_MAX)
      all[i] = all[node->inputs[0]->id];
  }
  Scores worst = {0};
  for (guint i = 0; i < ir->outputs->len; i++)
    if (all[xpu_ir_output(ir, i)->node->id].step > worst.step) {
      worst = all[xpu_ir_output(ir, i)->node->id];
      *output = xpu_ir_output(ir, i)->name;
    }
  return worst;
}

/* A quantiser divides by its scale before it rounds, and a model's own Round of a score is no fault. */
static gboolean is_quantiser(const XpuNode *round)
{
  const XpuNode *steps = round->inputs[0];
  return steps->kind == XPU_NODE_MAP && steps->op == XPU_OP_DIV && g_str_equal(steps->name, round->name);
}

gboolean check_quantised_scores(const XpuNetwork *network, GError **error)
{
  const char *output = NULL;
  Scores scores = find_coarsest(xpu_network_ir(network), &output);
  if (scores.step <= COARSE_STEP || !is_quantiser(scores.quantiser))
    return TRUE;
  if (scores.step >= 2) /* Even a score of 1 is then no more than half a step. */
    return xpu_network_fail(
        network, error,
        "the quantiser \"%s\" has steps of %.3g, so it rounds every score in output \"%s\" to "
        "0. %s",
        scores.quantiser->name, scores.step, output, ADVICE);
  g_autoptr(GError) warning = NULL;
  xpu_network_fail(
      network, &warning,
      "the quantiser \"%s\" has steps of %.3g, so it rounds every score below %.2g in output \"%s\" "
      "to 0. %s",
      scores.quantiser->name, scores.step, scores.step / 2, output, ADVICE);
  g_printerr("%s\n", warning->message);
  return TRUE;
}
