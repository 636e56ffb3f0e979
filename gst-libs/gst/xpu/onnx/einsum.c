/* Einsum, as matrix products of two terms at a time. */
#include "onnx/operator.h"

/* The axes that an ellipsis stands for come first, and then the letters in ASCII's order. */
enum { N_LABELS = XPU_MAX_RANK + 2 * 26 };

typedef guint64 Labels; /* a bit for each */

typedef struct {
  XpuNode *node;
  int rank, labels[2 * XPU_MAX_RANK];
} Term;

typedef struct {
  XpuOnnxNode *onnx_node;
  gint64 sizes[N_LABELS];
} Equation;

static Labels labels_of(const Term *term)
{
  Labels labels = 0;
  for (int i = 0; i < term->rank; i++)
    labels |= (Labels)1 << term->labels[i];
  return labels;
}

static void append(Term *term, Labels labels)
{
  for (int i = 0; i < N_LABELS; i++)
    if (labels >> i & 1 && term->rank < (int)G_N_ELEMENTS(term->labels))
      term->labels[term->rank++] = i;
}

/* FALSE if @text is not a term. */
static gboolean parse_term(const char *text, Labels ellipsis, Term *term)
{
  for (const char *c = text; *c; c++) {
    if (g_str_has_prefix(c, "...")) {
      append(term, ellipsis);
      c += 2;
    } else if (g_ascii_isalpha(*c)) {
      append(term, (Labels)1 << (XPU_MAX_RANK + (g_ascii_isupper(*c) ? *c - 'A' : 26 + *c - 'a')));
    } else if (*c != ' ') {
      return FALSE;
    }
  }
  return term->rank <= XPU_MAX_RANK;
}

static gboolean parse_operand(Equation *equation, const char *text, XpuNode *node, Term *term)
{
  Term letters = {0};
  if (!node || !parse_term(text, 0, &letters) || letters.rank > node->shape.rank)
    return FALSE;
  int spare = node->shape.rank - letters.rank;
  *term = (Term){node};
  gboolean fits = parse_term(text, (((Labels)1 << spare) - 1) << (XPU_MAX_RANK - spare), term) &&
                  term->rank == node->shape.rank;
  for (int i = 0; fits && i < term->rank; i++) {
    gint64 *size = &equation->sizes[term->labels[i]], own = node->shape.dims[i];
    *size = *size == 1 ? own : *size;
    fits = own == *size || own == 1;
  }
  return fits;
}

static XpuShape shape_of(const Equation *equation, const Term *term)
{
  XpuShape shape = {.rank = MIN(term->rank, XPU_MAX_RANK)};
  if (term->rank > XPU_MAX_RANK)
    xpu_onnx_node_refuse(equation->onnx_node, "a product of more than %d dimensions", XPU_MAX_RANK);
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = equation->sizes[term->labels[i]];
  return shape;
}

/* Gives @term the axes of @order: it transposes, broadcasts, takes diagonals, and sums over the other labels.
 */
static XpuNode *arrange(const Equation *equation, const Term *term, Term order)
{
  XpuIr *ir = equation->onnx_node->ir;
  XpuShape kept = shape_of(equation, &order);
  XpuViewAxis axes[XPU_MAX_RANK] = {0};
  append(&order, labels_of(term) & ~labels_of(&order));
  XpuShape shape = shape_of(equation, &order);
  if (ir->error)
    return NULL;
  for (int i = 0; i < term->rank; i++)
    for (int j = 0; j < order.rank; j++)
      if (order.labels[j] == term->labels[i])
        axes[i] = (XpuViewAxis){term->node->shape.dims[i] == 1 ? -1 : j, 0, 1};
  return xpu_build_reshape(ir,
                           xpu_build_reduce(ir, XPU_OP_ADD, xpu_build_view(ir, term->node, &shape, axes),
                                            ((1U << shape.rank) - 1) >> kept.rank << kept.rank),
                           &kept);
}

/* @term as a stack of matrices. Each of the three @groups of labels makes one axis. */
static XpuNode *as_matrices(const Equation *equation, const Term *term, const Labels groups[3])
{
  Term order = {0};
  int ends[3];
  for (int i = 0; i < 3; i++) {
    append(&order, groups[i]);
    ends[i] = order.rank;
  }
  XpuNode *x = arrange(equation, term, order);
  if (!x)
    return NULL;
  return xpu_build_reshape(equation->onnx_node->ir, x,
                           &XPU_SHAPE(xpu_shape_product(&x->shape, 0, ends[0]),
                                      xpu_shape_product(&x->shape, ends[0], ends[1]),
                                      xpu_shape_product(&x->shape, ends[1], ends[2])));
}

/* Sums over the labels that are not @needed afterwards. */
static Term multiply(const Equation *equation, const Term *a, const Term *b, Labels needed)
{
  XpuIr *ir = equation->onnx_node->ir;
  Labels both = labels_of(a) & labels_of(b), stack = both & needed, summed = both & ~needed;
  Labels rows = labels_of(a) & needed & ~both, columns = labels_of(b) & needed & ~both;
  XpuNode *left = as_matrices(equation, a, (Labels[]){stack, rows, summed}),
          *right = as_matrices(equation, b, (Labels[]){stack, summed, columns});
  Term product = {summed ? xpu_build_matmul(ir, left, right) : xpu_build_binary(ir, XPU_OP_MUL, left, right)};
  append(&product, stack);
  append(&product, rows);
  append(&product, columns);
  XpuShape shape = shape_of(equation, &product);
  product.node = xpu_build_reshape(ir, product.node, &shape);
  return product;
}

/* Without a right side, the result has the ellipsis and the letters that occur once. */
static gboolean parse_result(const char *text, const Term *terms, guint n_terms, Term *result)
{
  Labels seen = 0, repeated = 0, ellipsis = ((Labels)1 << XPU_MAX_RANK) - 1;
  for (guint i = 0; i < n_terms; i++)
    for (int j = 0; j < terms[i].rank; j++) {
      repeated |= seen & (Labels)1 << terms[i].labels[j];
      seen |= (Labels)1 << terms[i].labels[j];
    }
  if (!text)
    append(result, seen & (ellipsis | ~repeated));
  return (!text || parse_term(text, seen & ellipsis, result)) && !(labels_of(result) & ~seen) &&
         __builtin_popcountll(labels_of(result)) == result->rank;
}

static void note_hazards(const XpuOnnxNode *self, char *const *operands, const Term *terms)
{
  const Labels ellipsis = ((Labels)1 << XPU_MAX_RANK) - 1, capitals = (((Labels)1 << 26) - 1) << XPU_MAX_RANK;
  for (guint i = 0, first = self->n_inputs; i < self->n_inputs; i++) {
    if (labels_of(&terms[i]) & capitals)
      xpu_onnx_node_note_hazard(self, "capital letters");
    if (!strstr(operands[i], "..."))
      continue;
    first = MIN(first, i);
    if ((labels_of(&terms[i]) ^ labels_of(&terms[first])) & ellipsis)
      xpu_onnx_node_note_hazard(self, "ellipses of different lengths");
  }
}

XpuNode *xpu_lower_einsum(XpuOnnxNode *self)
{
  const Xpu__Pb__Attribute *attribute = xpu_onnx_node_attribute(self, "equation");
  const char *text = attribute ? attribute->text : "";
  g_auto(GStrv) sides = g_strsplit(text, "->", 2);
  g_auto(GStrv) operands = g_strsplit(*text ? sides[0] : "", ",", -1);
  g_autofree Term *terms = g_new0(Term, self->n_inputs);
  Equation equation = {self};
  Term result = {0};
  for (int i = 0; i < N_LABELS; i++)
    equation.sizes[i] = 1;
  gboolean fits = g_strv_length(operands) == self->n_inputs;
  for (guint i = 0; fits && i < self->n_inputs; i++)
    fits = parse_operand(&equation, operands[i], self->inputs[i], &terms[i]);
  if (!fits || !parse_result(sides[1], terms, self->n_inputs, &result))
    return xpu_onnx_node_invalid(self, "has the equation \"%s\", which does not fit its inputs", text);
  note_hazards(self, operands, terms);
  for (guint i = 1; i < self->n_inputs && !xpu_onnx_node_failed(self); i++) {
    Labels needed = labels_of(&result);
    for (guint j = i + 1; j < self->n_inputs; j++)
      needed |= labels_of(&terms[j]);
    terms[0] = multiply(&equation, &terms[0], &terms[i], needed);
  }
  return arrange(&equation, &terms[0], result);
}
