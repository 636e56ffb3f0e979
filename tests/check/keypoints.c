#include "analytics/keypoints.h"

#include <gst/check/gstcheck.h>
#include <gst/xpu/gstxpukeypoints.h>

GST_START_TEST(test_an_application_reads_them_from_a_copy)
{
  static const XpuKeypoint points[] = {{1.5F, -2, 0.25F}, {30, 40, 1}};
  GstBuffer *original = gst_buffer_new();
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta(original);
  GstAnalyticsMtd object, keypoints;
  fail_unless(gst_analytics_relation_meta_add_od_mtd(meta, 0, 0, 0, 50, 50, 1, &object));
  fail_unless(xpu_keypoints_add(meta, points, G_N_ELEMENTS(points), &keypoints));
  gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, object.id, keypoints.id);
  g_autoptr(GstBuffer) copy = gst_buffer_copy(original);
  gst_buffer_unref(original);

  object.meta = gst_buffer_get_analytics_relation_meta(copy);
  fail_unless(
      gst_analytics_relation_meta_get_direct_related(object.meta, object.id, GST_ANALYTICS_REL_TYPE_RELATE_TO,
                                                     gst_xpu_keypoints_mtd_get_mtd_type(), NULL, &keypoints));
  float x, y, confidence;
  guint count = 0;
  for (; gst_xpu_keypoints_mtd_get_point(&keypoints, count, &x, &y, &confidence); count++)
    fail_unless(count < G_N_ELEMENTS(points) && x == points[count].x && y == points[count].y &&
                confidence == points[count].confidence);
  fail_unless_equals_int(count, G_N_ELEMENTS(points));
  fail_if(gst_xpu_keypoints_mtd_get_point(&object, 0, &x, &y, &confidence));
}
GST_END_TEST;

static Suite *keypoints_suite(void)
{
  Suite *suite = suite_create("keypoints");
  TCase *cases = tcase_create("metadata");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, test_an_application_reads_them_from_a_copy);
  return suite;
}

GST_CHECK_MAIN(keypoints)
