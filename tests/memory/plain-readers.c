/* An element speaks for no sink that asked for nothing. A decoder gives dma-bufs wherever they are allowed.
 */
#include "../check/elements.h"

#define INFER "xpuinfer model-file=%s/level.onnx " ANY_DECODER
#define FILE_SINK "filesink location=/dev/null async=false"
#define FAKE_SINK "fakesink async=false"
#define DMA_BUF "video/x-raw(memory:DMABuf)"

static const struct {
  const char *line;
  gboolean allows_dma_bufs;
} PIPELINES[] = {
    {INFER " ! " FAKE_SINK, TRUE},
    {INFER " ! fakevideosink async=false", TRUE},
    {INFER " ! queue ! xputrack ! xpujson name=j ! " FAKE_SINK " j.json ! " FILE_SINK, TRUE},
    {INFER " ! xpuoverlay ! " FILE_SINK, TRUE},
    {INFER " ! appsink async=false caps=" DMA_BUF, TRUE},
    {INFER " ! " DMA_BUF " ! " FILE_SINK, TRUE},
    {"tee name=t ! " INFER " ! " FAKE_SINK " t. ! queue ! " FAKE_SINK, TRUE},
    {INFER " ! " FILE_SINK, FALSE},
    {INFER " ! appsink async=false", FALSE},
    {INFER " ! " FAKE_SINK " signal-handoffs=true", FALSE},
    {INFER " ! " INFER " ! " FILE_SINK, FALSE},
    {INFER " ! xputrack ! videoconvert ! " FILE_SINK, FALSE},
    {INFER " ! tee name=t ! xpuoverlay ! " FAKE_SINK " t. ! queue ! " FILE_SINK, FALSE},
    {"tee name=t ! queue ! xpufilter ! " FAKE_SINK " t. ! queue ! " FILE_SINK, FALSE},
};

GST_START_TEST(dma_bufs_are_allowed_only_if_every_reader_asked)
{
  g_autoptr(GString) line = g_string_new(PIPELINES[__i__].line);
  g_string_replace(line, "%s", g_getenv("XPU_TEST_MODELS"), 0);
  g_string_prepend(line, "identity name=first ! ");
  g_autoptr(GstElement) pipeline =
      gst_object_ref_sink(gst_parse_launch_full(line->str, NULL, GST_PARSE_FLAG_FATAL_ERRORS, NULL));
  g_autoptr(GstElement) head = gst_bin_get_by_name(GST_BIN(pipeline), "first");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(head, "src");
  g_autoptr(GstCaps) dma_buf = gst_caps_from_string(DMA_BUF);
  fail_if(gst_element_set_state(pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE);
  g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(pad, NULL),
                     insisted = gst_pad_peer_query_caps(pad, dma_buf);
  fail_unless_equals_int(gst_caps_can_intersect(allowed, dma_buf), PIPELINES[__i__].allows_dma_bufs);
  fail_if(gst_caps_is_empty(allowed));
  fail_if(gst_caps_is_empty(insisted), "a producer that has nothing else is refused");
  gst_element_set_state(pipeline, GST_STATE_NULL);
}
GST_END_TEST;

GST_START_TEST(no_padding_is_asked_for_on_a_sinks_behalf)
{
  GstHarness *harness = make_harness_in(NULL, INFER);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_NV12, 160, 120, "");
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  fail_unless(gst_pad_peer_query(harness->srcpad, query));
  fail_if(gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL));
  free_harness(harness);
}
GST_END_TEST;

static Suite *readers_suite(void)
{
  Suite *suite = suite_create("plain readers");
  TCase *cases = tcase_create("plain readers");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, dma_bufs_are_allowed_only_if_every_reader_asked, 0, G_N_ELEMENTS(PIPELINES));
  tcase_add_test(cases, no_padding_is_asked_for_on_a_sinks_behalf);
  return suite;
}

GST_CHECK_MAIN(readers)
