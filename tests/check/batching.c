/* A graph for several frames gives what the graph for one gives on each, for every kind of node. */
#include "graphs.h"
#include "ir/evaluate.h"
#include "model/trial.h"
#include "passes/passes.h"

#include <gst/check/gstcheck.h>

enum { FRAMES = 3, SEEDS = 40 };

/* Indices that depend on the frame, some negative and some out of range, along each axis. */
static void make_lookup(Maker *maker)
{
  XpuIr *ir = maker->ir;
  XpuShape shape = XPU_SHAPE(pick(maker, 1, 4), pick(maker, 2, 5), pick(maker, 2, 5));
  XpuNode *data = pick(maker, 0, 2) ? make_input(maker, shape) : make_constant(maker, shape, 1);
  XpuNode *places = xpu_build_with_number(ir, XPU_OP_MUL, make_input(maker, XPU_SHAPE(pick(maker, 1, 6))), 4);
  XpuNode *found =
      xpu_build_gather(ir, data, xpu_build_cast(ir, places, XPU_TYPE_INT64), (int)pick(maker, 0, 2));
  xpu_ir_add_output(ir, "found", found);
  xpu_ir_add_output(ir, "sum",
                    xpu_build_reshape(ir, xpu_build_reduce(ir, XPU_OP_ADD, found, 7), &(XpuShape){0}));
  xpu_ir_add_output(ir, "same", make_constant(maker, shape, 1));
}

static Recipe *const RECIPES[] = {make_conv,        make_grouped_conv, make_matmul, make_window,
                                  make_row,         make_scalar_ops,   make_tangle, make_sort,
                                  make_suppression, make_lookup};

static XpuTensor *one_frame(const XpuTensor *all, const XpuShape *shape, gint64 frame)
{
  XpuTensor *tensor = xpu_tensor_new(all->type, shape);
  fail_unless(all->count == FRAMES * tensor->count);
  for (gint64 i = 0; i < tensor->count; i++)
    xpu_tensor_set(tensor, i, xpu_tensor_get(all, frame * tensor->count + i));
  return tensor;
}

static void compare(XpuIr *single, XpuIr *batched, guint seed)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < batched->inputs->len; i++) {
    const XpuNode *input = batched->inputs->pdata[i];
    g_ptr_array_add(all, xpu_tensor_new_random(input->type, &input->shape, random, -2, 2));
  }
  for (guint output = 0; output < single->outputs->len; output++) {
    g_autoptr(XpuTensor) results =
        xpu_ir_evaluate(batched, xpu_ir_output(batched, output)->node, (XpuTensor **)all->pdata);
    for (int frame = 0; frame < FRAMES; frame++) {
      g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
      for (guint i = 0; i < all->len; i++)
        g_ptr_array_add(own, one_frame(all->pdata[i], &((XpuNode *)single->inputs->pdata[i])->shape, frame));
      g_autoptr(XpuTensor) expected =
          xpu_ir_evaluate(single, xpu_ir_output(single, output)->node, (XpuTensor **)own->pdata);
      g_autoptr(XpuTensor) result = one_frame(results, &expected->shape, frame);
      fail_unless(xpu_tensor_relative_error(result, expected) < 1e-6, "seed %u, output %u, frame %d", seed,
                  output, frame);
    }
  }
}

GST_START_TEST(each_frame_gets_its_own_result)
{
  guint n_batched = 0;
  for (guint seed = 0; seed < SEEDS; seed++) {
    g_autoptr(XpuIr) single = make_graph(RECIPES[__i__], seed), batched = make_graph(RECIPES[__i__], seed);
    g_autoptr(GError) error = NULL;
    if (!xpu_pass_batch(batched, FRAMES, &error)) {
      fail_unless(strstr(error->message, "depend on the frame"), "%s", error->message);
      continue;
    }
    fail_unless(xpu_ir_verify(batched, NULL));
    compare(single, batched, seed);
    n_batched++;
  }
  fail_unless(n_batched >= SEEDS / 4);
}
GST_END_TEST;

static Suite *batching_suite(void)
{
  Suite *suite = suite_create("batching");
  TCase *cases = tcase_create("batching");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, each_frame_gets_its_own_result, 0, G_N_ELEMENTS(RECIPES));
  return suite;
}

GST_CHECK_MAIN(batching)
