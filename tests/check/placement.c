/* A placement is any affine map: a picture that is turned goes into the input so, and its results come back.
 */
#include "decoders/decoding.h"
#include "infer/preprocess.h"

#include <gst/check/gstcheck.h>

enum { WIDTH = 12, HEIGHT = 8, SIDE = 16, PAD = 200 };

/* A quarter turn clockwise, with the picture's top left corner at 10,2. */
static const XpuPlacement TURNED = {.xy = -HEIGHT, .x0 = 10, .yx = WIDTH, .y0 = 2};

GST_START_TEST(turned_picture_is_sampled_turned_and_padded)
{
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  XpuLayout layout = xpu_layout_dense(XPU_STORE_FLOAT32, &XPU_SHAPE(1, 1, SIDE, SIDE));
  g_autoptr(XpuBuffer) pixels = NULL, input = xpu_buffer_new(device, layout.bytes, XPU_PLACE_HOST, NULL);
  g_autoptr(XpuVariants) variants = xpu_variants_new(device, "preprocess", FALSE);
  g_autoptr(XpuGraph) graph = xpu_graph_new(device);
  XpuFrameFormat grey = {.pixels = GST_VIDEO_FORMAT_GRAY8, .range = GST_VIDEO_COLOR_RANGE_0_255};
  XpuFrame frame;
  fail_unless(xpu_frame_init(&frame, &grey, WIDTH, HEIGHT, device, XPU_PLACE_HOST, &pixels, NULL));
  for (int i = 0; i < WIDTH * HEIGHT; i++)
    ((guint8 *)pixels->data)[i] = i;
  XpuPreprocess job = {.frame = &frame,
                       .steps = &(XpuPreprocessing){.pad_value = PAD, .std = {1, 1, 1}},
                       .placement = TURNED,
                       .layout = &layout,
                       .input = xpu_buffer_view(input)};
  fail_unless(xpu_assemble_into(graph, variants, xpu_preprocess_assemble, &job, NULL) &&
              xpu_graph_run(graph, NULL));
  for (int i = 0; i < SIDE * SIDE; i++) {
    int column = i / SIDE - 2, row = 9 - i % SIDE;
    int wanted = column >= 0 && column < WIDTH && row >= 0 && row < HEIGHT ? row * WIDTH + column : PAD;
    fail_unless(ABS(((float *)input->data)[i] - wanted) < 0.01, "element %d is not %d", i, wanted);
  }
}
GST_END_TEST;

GST_START_TEST(results_are_turned_back_into_the_frame)
{
  const XpuResultOrigin origin = {.placement = TURNED,
                                  .box = {.x = 100, .y = 50, .w = 2 * WIDTH, .h = 2 * HEIGHT}};
  GstVideoRectangle box;
  float x = 9, y = 5;
  xpu_result_origin_point(&origin, &x, &y);
  fail_unless(ABS(x - 106) < 1e-4 && ABS(y - 52) < 1e-4);
  fail_unless(xpu_result_origin_box(&origin, (float[]){7, 5, 9, 40}, &box));
  fail_unless(box.x == 106 && box.y == 52 && box.w == 18 && box.h == 4);
  fail_if(xpu_result_origin_box(&origin, (float[]){11, 5, 15, 9}, &box), "it is all in the padding");
  fail_if(xpu_result_origin_box(&origin, (float[]){9, 5, 7, 9}, &box), "it is inside out");
}
GST_END_TEST;

static Suite *placement_suite(void)
{
  Suite *suite = suite_create("placement");
  TCase *cases = tcase_create("placement");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, turned_picture_is_sampled_turned_and_padded);
  tcase_add_test(cases, results_are_turned_back_into_the_frame);
  return suite;
}

GST_CHECK_MAIN(placement)
