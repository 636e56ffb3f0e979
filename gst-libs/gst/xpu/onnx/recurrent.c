/* LSTM, as text recognisers use it. It is unrolled. */
#include "onnx/operator.h"

enum { X, WEIGHTS, RECURRENCE, BIAS, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE, N_GATES };
enum { MAX_STEPS = 1024 };

typedef struct {
  XpuNode *hidden, *cell; /* [1, batch, size] */
} State;

static State advance(XpuIr *ir, State state, XpuNode *fed, XpuNode *recurrence, gint64 size)
{
  XpuNode *sums = xpu_build_binary(ir, XPU_OP_ADD, xpu_build_matmul(ir, state.hidden, recurrence), fed),
          *gates[N_GATES];
  for (int i = 0; i < N_GATES; i++)
    gates[i] = xpu_build_unary(ir, i == CELL_GATE ? XPU_OP_TANH : XPU_OP_SIGMOID,
                               xpu_build_slice(ir, sums, 2, i * size, size, 1));
  XpuNode *cell =
      xpu_build_binary(ir, XPU_OP_ADD, xpu_build_binary(ir, XPU_OP_MUL, gates[FORGET_GATE], state.cell),
                       xpu_build_binary(ir, XPU_OP_MUL, gates[INPUT_GATE], gates[CELL_GATE]));
  return (State){xpu_build_binary(ir, XPU_OP_MUL, gates[OUTPUT_GATE], xpu_build_unary(ir, XPU_OP_TANH, cell)),
                 cell};
}

static XpuNode *share_of(XpuOnnxNode *self, guint input, int direction)
{
  return xpu_build_slice(self->ir, self->inputs[input], 0, direction, 1, 1);
}

/* Returns every step's hidden state as [steps, 1, batch, size], and sets the @last state. */
static XpuNode *run_direction(XpuOnnxNode *self, int direction, gboolean backwards, State *last)
{
  XpuIr *ir = self->ir;
  XpuNode **in = self->inputs;
  gint64 steps = in[X]->shape.dims[0], batch = in[X]->shape.dims[1], size = in[RECURRENCE]->shape.dims[2];
  XpuNode *weights = xpu_build_reshape(ir, share_of(self, WEIGHTS, direction),
                                       &XPU_SHAPE(N_GATES * size, in[X]->shape.dims[2]));
  XpuNode *recurrence = xpu_build_swap_axes(ir, share_of(self, RECURRENCE, direction), 1, 2);
  XpuNode *fed = xpu_build_matmul(ir, in[X], xpu_build_swap_axes(ir, weights, 0, 1));
  if (in[BIAS])
    fed = xpu_build_binary(ir, XPU_OP_ADD, fed,
                           xpu_build_reduce(ir, XPU_OP_ADD,
                                            xpu_build_reshape(ir, share_of(self, BIAS, direction),
                                                              &XPU_SHAPE(2, N_GATES * size)),
                                            1));
  const XpuShape shape = XPU_SHAPE(1, batch, size);
  XpuNode *zeros = xpu_build_filled(ir, in[X]->type, &shape, 0);
  *last = (State){
      in[FIRST_HIDDEN] ? xpu_build_reshape(ir, share_of(self, FIRST_HIDDEN, direction), &shape) : zeros,
      in[FIRST_CELL] ? xpu_build_reshape(ir, share_of(self, FIRST_CELL, direction), &shape) : zeros};
  g_autofree XpuNode **hidden = g_new0(XpuNode *, steps);
  for (gint64 i = 0; i < steps; i++) {
    gint64 step = backwards ? steps - 1 - i : i;
    *last = advance(ir, *last, xpu_build_slice(ir, fed, 0, step, 1, 1), recurrence, size);
    hidden[step] = last->hidden;
  }
  return xpu_build_reshape(ir, xpu_build_concat(ir, hidden, steps, 0), &XPU_SHAPE(steps, 1, batch, size));
}

static void refuse_variants(XpuOnnxNode *self)
{
  static const char *const usual[] = {"Sigmoid", "Tanh", "Tanh"};
  const Xpu__Pb__Attribute *activations = xpu_onnx_node_attribute(self, "activations");
  const XpuTensor *lengths = xpu_onnx_node_constant(self, LENGTHS);
  for (gsize i = 0; activations && i < activations->n_texts; i++)
    if (g_ascii_strcasecmp(activations->texts[i], usual[i % 3]) != 0)
      xpu_onnx_node_refuse(self, "the activation %s", activations->texts[i]);
  for (gint64 i = 0; lengths && i < lengths->count; i++)
    if (xpu_tensor_get(lengths, i) != (double)self->inputs[X]->shape.dims[0])
      xpu_onnx_node_refuse(self, "sequences of different lengths");
  if (xpu_onnx_node_attribute(self, "clip") || xpu_onnx_node_int(self, "input_forget", 0) ||
      xpu_onnx_node_int(self, "layout", 0))
    xpu_onnx_node_refuse(self, "clip, input_forget or layout set");
  xpu_onnx_node_refuse_inputs(self, 1U << PEEPHOLES);
}

XpuNode *xpu_lower_lstm(XpuOnnxNode *self)
{
  enum { FORWARD, REVERSE, BOTH };
  XpuIr *ir = self->ir;
  const XpuShape *shape = &self->inputs[X]->shape, *recurrence = &self->inputs[RECURRENCE]->shape;
  int way = xpu_onnx_node_choice(self, "direction",
                                 (const char *[]){"forward", "reverse", "bidirectional", NULL}),
      count = way == BOTH ? 2 : 1;
  refuse_variants(self);
  if (shape->rank != 3 ||
      !xpu_shape_equal(recurrence, &XPU_SHAPE(count, N_GATES * recurrence->dims[2], recurrence->dims[2])))
    return xpu_onnx_node_invalid(self, "has an input %s or recurrent weights %s of the wrong shape",
                                 xpu_shape_text(shape).text, xpu_shape_text(recurrence).text);
  if (shape->dims[0] < 1 || shape->dims[0] > MAX_STEPS)
    return xpu_onnx_node_refuse(self, "no steps, or more than %d", MAX_STEPS);
  XpuNode *all[2] = {0};
  State last[2] = {0};
  for (int i = 0; i < count; i++)
    all[i] = run_direction(self, i, way == REVERSE || i == 1, &last[i]);
  self->outputs[1] = xpu_build_concat(ir, (XpuNode *[]){last[0].hidden, last[1].hidden}, count, 0);
  self->outputs[2] = xpu_build_concat(ir, (XpuNode *[]){last[0].cell, last[1].cell}, count, 0);
  return xpu_build_concat(ir, all, count, 1);
}
