/* Embeddings, text, tensors and depth, as an application reads them. */
#include "analytics/findings.h"
#include "analytics/objects.h"
#include "analytics/relations.h"

#include <gst/check/gstcheck.h>
#include <gst/xpu/gstxpuresults.h>
#include <math.h>

static const float VECTOR[] = {0.6F, 0, -0.8F};

/* One object, which has them all. */
static GstBuffer *make_frame(void)
{
  GstBuffer *frame = gst_buffer_new();
  g_autoptr(GArray) findings = xpu_findings_new();
  *xpu_findings_add(findings, XPU_NO_ENTRY) =
      (XpuFinding){.parent = XPU_NO_ENTRY,
                   .is_object = TRUE,
                   .box = {10, 20, 40, 20},
                   .embedding = g_memdup2(VECTOR, sizeof VECTOR),
                   .embedding_size = G_N_ELEMENTS(VECTOR),
                   .text = g_strdup("Ж 1"),
                   .text_confidence = 0.5F,
                   .depth = {g_memdup2((float[]){1, 2, 3, NAN}, 4 * sizeof(float)), 2, 2, {10, 20, 40, 20}}};
  xpu_findings_attach(findings, frame);
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  GstAnalyticsMtd tensor;
  fail_unless(xpu_tensor_mtd_add(
      meta, &(XpuTensorEntry){g_quark_from_string("y"), "uint8", 2, 3, (gsize[]){1, 3}, "abc"}, &tensor));
  gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, 0, tensor.id);
  return frame;
}

static GstAnalyticsMtd find(GstBuffer *frame, GstAnalyticsMtdType type)
{
  GstAnalyticsMtd found;
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  fail_if(gst_xpu_find_related_mtd(meta, 0, type, 1, &found) ||
          gst_xpu_find_related_mtd(meta, 99, type, 0, &found));
  fail_unless(gst_xpu_find_related_mtd(meta, 0, type, 0, &found));
  return found;
}

GST_START_TEST(a_copy_of_the_frame_has_them)
{
  GstBuffer *original = make_frame();
  g_autoptr(GstBuffer) frame = gst_buffer_copy(original);
  gst_buffer_unref(original);
  GstAnalyticsMtd embedding = find(frame, gst_xpu_embedding_mtd_get_mtd_type());
  GstAnalyticsMtd text = find(frame, gst_xpu_text_mtd_get_mtd_type());
  GstAnalyticsMtd tensor = find(frame, gst_xpu_tensor_mtd_get_mtd_type());
  const char *name, *type;
  float confidence;
  gsize count;
  const float *values = gst_xpu_embedding_mtd_get_values(&embedding, &count);
  fail_unless(count == 3 && values[0] == VECTOR[0] && values[2] == VECTOR[2]);
  g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_PARTS);
  fail_unless(objects.items->embedding == values && objects.items->embedding_size == 3);
  fail_unless_equals_string(gst_xpu_text_mtd_get_text(&text, &confidence), "Ж 1");
  fail_unless(confidence == 0.5F);
  g_autoptr(GBytes) data = gst_xpu_tensor_mtd_get_data(&tensor, &name, &type);
  fail_unless(g_bytes_get_size(data) == 3 && !memcmp(g_bytes_get_data(data, NULL), "abc", 3));
  fail_unless(g_str_equal(name, "y") && g_str_equal(type, "uint8"));
  fail_unless(gst_xpu_tensor_mtd_get_dims(&tensor, &count)[1] == 3 && count == 2);

  fail_if(gst_xpu_embedding_mtd_get_values(&text, &count) || gst_xpu_text_mtd_get_text(&tensor, NULL) ||
          gst_xpu_tensor_mtd_get_data(&text, NULL, NULL) ||
          gst_xpu_depth_mtd_get_map(&text, &(guint){0}, &(guint){0}));
}
GST_END_TEST;

GST_START_TEST(depth_follows_scaling_and_a_crop)
{
  g_autoptr(GstBuffer) original = make_frame(), frame = gst_buffer_new();
  GstVideoInfo from, to;
  gst_video_info_set_format(&from, GST_VIDEO_FORMAT_GRAY8, 100, 100);
  gst_video_info_set_format(&to, GST_VIDEO_FORMAT_GRAY8, 200, 50);
  xpu_metadata_carry(frame, &to, original, &from);
  xpu_relations_move(frame, -5, 1);
  GstAnalyticsMtd depth = find(frame, gst_xpu_depth_mtd_get_mtd_type());
  int x, y, width, height;
  float value;
  fail_unless(gst_xpu_depth_mtd_get_location(&depth, &x, &y, &width, &height));
  fail_unless(x == 15 && y == 11 && width == 80 && height == 10, "%d %d %d %d", x, y, width, height);
  fail_unless(gst_xpu_depth_mtd_get_value(&depth, 94, 11, &value) && value == 2);
  fail_unless(gst_xpu_depth_mtd_get_value(&depth, 15, 20, &value) && value == 3);
  fail_if(gst_xpu_depth_mtd_get_value(&depth, 95, 11, &value));
  fail_if(gst_xpu_depth_mtd_get_value(&depth, 94, 20, &value));
}
GST_END_TEST;

static Suite *entries_suite(void)
{
  Suite *suite = suite_create("entries");
  TCase *cases = tcase_create("entries");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, a_copy_of_the_frame_has_them);
  tcase_add_test(cases, depth_follows_scaling_and_a_crop);
  return suite;
}

GST_CHECK_MAIN(entries)
