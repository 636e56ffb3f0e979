/* xpufilter as an element: memory, negotiation, metadata, state and parameters. test_filter.py checks its
 * pixels. */
#define _GNU_SOURCE
#include "disable.h"
#include "elements.h"

#include <gst/allocators/allocators.h>
#include <sys/mman.h>
#include <unistd.h>

/* lavapipe takes a memfd for a dma-buf. */
static GstMemory *share(GstBuffer *frame, gsize offset, gsize size, gboolean is_dma_buf)
{
  g_autoptr(GstAllocator) allocator = is_dma_buf ? gst_dmabuf_allocator_new() : gst_fd_allocator_new();
  g_autofree char *bytes = g_malloc0(size + 12);
  int fd = memfd_create("frame", MFD_CLOEXEC);
  gst_buffer_extract(frame, offset, bytes + 12, size);
  fail_unless(write(fd, bytes, size + 12) == (gssize)size + 12 && ftruncate(fd, 65536) == 0);
  GstMemory *memory = gst_fd_allocator_alloc(allocator, fd, size + 12, 0);
  gst_memory_resize(memory, 12, size);
  return memory;
}

static const struct {
  const char *caps;
  int n_fds;
  gboolean is_dma_buf;
  const char *disabled, *path;
} MEMORIES[] = {
#define DMA_DRM "video/x-raw(memory:DMABuf),format=DMA_DRM,drm-format=NV12,width=64,height=48"
#define PLAIN "video/x-raw,format=NV12,width=64,height=48"
    {DMA_DRM, 1, TRUE, "", "dma-buf"},   {DMA_DRM, 2, TRUE, "", "dma-buf"},
    {DMA_DRM, 2, FALSE, "", "dma-buf"},  {DMA_DRM, 0, FALSE, "", "copy"},
    {PLAIN, 1, TRUE, "", "dma-buf"},     {PLAIN, 1, FALSE, "", "shared-memory"},
    {PLAIN, 1, TRUE, "dma-buf", "copy"}, {PLAIN, 1, FALSE, "host-import", "copy"},
};

GST_START_TEST(path_is_chosen_for_each_buffer_and_imports_are_cached)
{
  enum { LUMA = 64 * 48, SIZE = LUMA * 3 / 2 };
  disable(MEMORIES[__i__].disabled);
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  GstHarness *plain = make_harness_in(NULL, "xpufilter"), *harness = make_harness_in(runtime, "xpufilter");
  int n_fds = MEMORIES[__i__].n_fds;
  gst_harness_set_caps_str(plain, PLAIN, "video/x-raw,format=RGBA");
  gst_harness_set_caps_str(harness, MEMORIES[__i__].caps, "video/x-raw,format=RGBA");
  g_autoptr(GstBuffer) noise = make_noise(SIZE, 1), frame = n_fds ? gst_buffer_new() : gst_buffer_ref(noise);
  for (int i = 0; i < n_fds; i++)
    gst_buffer_append_memory(
        frame, share(noise, i ? LUMA : 0, n_fds == 1 ? SIZE : LUMA >> i, MEMORIES[__i__].is_dma_buf));
  g_autoptr(GstBuffer) expected = gst_harness_push_and_pull(plain, gst_buffer_ref(noise));
  for (int i = 0; i < 3; i++) {
    g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, gst_buffer_copy(frame));
    fail_unless(same_bytes(result, expected));
  }
  g_autoptr(GstStructure) stream = stream_stats(runtime, harness);
  gboolean is_copied = g_str_equal(MEMORIES[__i__].path, "copy");
  fail_unless_equals_string(gst_structure_get_string(stream, "memory-path"), MEMORIES[__i__].path);
  fail_unless_equals_int(counter(runtime, "imports"), is_copied ? 0 : n_fds);
  fail_unless_equals_int(counter(runtime, "import-cache-hits"), is_copied ? 0 : 6 - n_fds);
  fail_unless(counter(runtime, "cpu-copied-bytes") == (is_copied ? 3 * SIZE : 0) &&
              gst_structure_has_field(stream, "copy-reason") == is_copied);
  free_harness(harness);
  free_harness(plain);
  disable("");
}
GST_END_TEST;

GST_START_TEST(caps_list_what_the_device_imports)
{
  GstHarness *harness =
      make_harness_in(NULL, __i__ ? "xpufilter" : "xpuinfer model-file=%s/level.onnx " ANY_DECODER);
  gst_harness_set_sink_caps_str(harness, "video/x-raw(memory:DMABuf); video/x-raw");
  g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(harness->srcpad, NULL),
                     linear = gst_caps_from_string(DMA_DRM);
  g_autoptr(GstCaps) tiled =
      gst_caps_from_string("video/x-raw(memory:DMABuf),format=DMA_DRM,drm-format=NV12:0x0100000000000002");
  g_autoptr(GstCaps) legacy = gst_caps_from_string("video/x-raw(memory:DMABuf),format=NV12");
  g_autoptr(GstQuery) query = gst_query_new_allocation(linear, TRUE);
  guint least;
  fail_unless(gst_caps_can_intersect(caps, linear) && !gst_caps_can_intersect(caps, tiled) &&
              !gst_caps_can_intersect(caps, legacy));
  guint place = 0;
  while (!gst_caps_features_contains(gst_caps_get_features(caps, place), "memory:DMABuf"))
    fail_if(gst_caps_features_contains(gst_caps_get_features(caps, place++),
                                       GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY));
  gst_harness_set_src_caps_str(harness, DMA_DRM);
  fail_unless(gst_pad_peer_query(harness->srcpad, query) &&
              gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL));
  gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, &least, NULL);
  fail_unless(least >= 4);
  free_harness(harness);
}
GST_END_TEST;

static const char *const CHOICES[][2] = {
    {"ANY", "video/x-raw,format=NV12,width=64,height=48,colorimetry=bt709,pixel-aspect-ratio=1/1"},
    {"video/x-raw,width=32", "video/x-raw,format=NV12,height=24,pixel-aspect-ratio=1/1"},
    {"video/x-raw,height=96", "video/x-raw,width=128"},
    {"video/x-raw,width=48,height=48", "video/x-raw,pixel-aspect-ratio=4/3"},
    {"video/x-raw,format={GRAY8,RGB,I420}", "video/x-raw,format=I420,colorimetry=bt709"},
    {"video/x-raw; video/x-raw(memory:XpuMemory)", "video/x-raw(memory:XpuMemory),format=NV12"},
    {"video/x-raw(ANY)", "video/x-raw,format=NV12"},
};

GST_START_TEST(output_is_as_near_the_input_as_downstream_allows)
{
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  gst_harness_set_sink_caps_str(harness, CHOICES[__i__][0]);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_NV12, 64, 48, ",colorimetry=bt709");
  gst_buffer_unref(gst_harness_push_and_pull(harness, make_flat_frame(&info, 1)));
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad),
                     wanted = gst_caps_from_string(CHOICES[__i__][1]);
  fail_unless(gst_caps_is_subset(caps, wanted), "%s", gst_caps_to_string(caps));
  gst_harness_set_sink_caps_str(harness, "video/x-raw,format=GRAY8,width=8,height=2");
  g_autoptr(GstBuffer) after = gst_harness_push_and_pull(harness, make_flat_frame(&info, 1));
  fail_unless_equals_int(gst_buffer_get_size(after), 16);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(device_memory_is_downloaded_only_when_it_is_mapped)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  GstHarness *harness = make_harness_in(runtime, "xpufilter");
  gst_harness_set_caps_str(harness, PLAIN, "video/x-raw(memory:XpuMemory)");
  g_autoptr(GstBuffer) noise = make_noise(64 * 48 * 3 / 2, 2),
                       result = gst_harness_push_and_pull(harness, gst_buffer_ref(noise));
  fail_unless_equals_int(counter(runtime, "downloaded-bytes"), 0);
  fail_unless(same_bytes(noise, result) &&
              counter(runtime, "downloaded-bytes") == gst_buffer_get_size(noise));
  GstMapInfo map;
  g_object_set(runtime, "zero-copy", GST_XPU_ZERO_COPY_REQUIRE, NULL);
  fail_if(gst_memory_map(gst_buffer_peek_memory(result, 0), &map, GST_MAP_READ));
  expect_one_error(harness->element, "reads the frame with the CPU");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(metadata_follows_the_scale_and_the_crop_is_applied)
{
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  g_autoptr(GstCaps) clock = gst_caps_new_empty_simple("timestamp/x-test");
  /* Producers differ on whether the caps give the visible size or the whole. */
  gst_harness_set_caps_str(harness,
                           __i__ ? "video/x-raw,format=GRAY8,width=32,height=16"
                                 : "video/x-raw,format=GRAY8,width=20,height=10",
                           "video/x-raw,width=40,height=30");
  GstBuffer *frame = gst_buffer_new_wrapped(g_malloc0(32UL * 16), 32UL * 16);
  GstAnalyticsODMtd object;
  int x, y, w, h;
  for (gsize row = 3; row < 13; row++)
    gst_buffer_memset(frame, row * 32 + 5, 200, 20);
  gst_buffer_add_video_meta(frame, 0, GST_VIDEO_FORMAT_GRAY8, 32, 16);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
  *crop = (GstVideoCropMeta){crop->meta, 5, 3, 20, 10};
  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame),
                                         g_quark_from_string("a"), 1, 2, 3, 4, 1, &object);
  gst_buffer_add_reference_timestamp_meta(frame, clock, 1, 2);
  GST_BUFFER_PTS(frame) = 77;
  g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, frame),
                       flat = gst_buffer_new_wrapped(memset(g_malloc(1200), 200, 1200), 1200);
  fail_unless(same_bytes(result, flat) && !gst_buffer_get_video_crop_meta(result));
  fail_unless(GST_BUFFER_PTS(result) == 77 && gst_buffer_get_reference_timestamp_meta(result, clock));
  fail_unless(
      gst_analytics_relation_meta_get_od_mtd(gst_buffer_get_analytics_relation_meta(result), 0, &object));
  gst_analytics_od_mtd_get_location(&object, &x, &y, &w, &h, NULL);
  fail_unless(x == 2 && y == 6 && w == 6 && h == 12, "%d %d %d %d", x, y, w, h);
  free_harness(harness);
}
GST_END_TEST;

static int next_value(GstHarness *harness, const GstVideoInfo *info, guint8 value)
{
  g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, make_flat_frame(info, value));
  gst_buffer_extract(result, info->size - 4, &value, 1);
  return value;
}

/* The model adds each frame to its state. */
GST_START_TEST(state_is_each_stream_s_own_until_a_flush)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  const char *line = __i__ ? "xpufilter model-file=%s/recurrent.onnx input-size=16x16"
                           : "xpufilter model-file=%s/recurrent.onnx";
  GstHarness *a = make_harness_in(runtime, line), *b = make_harness_in(runtime, line);
  GstVideoInfo info = set_format(a, GST_VIDEO_FORMAT_RGBx, 40, 24, "");
  set_format(b, GST_VIDEO_FORMAT_RGBx, 40, 24, "");
  for (int i = 1; i <= 5; i++)
    fail_unless(next_value(a, &info, 10) == 10 * i && next_value(b, &info, 3) == 3 * i);
  set_format(b, GST_VIDEO_FORMAT_RGBx, 40, 24, ",framerate=5/1");
  flush_harness(a);
  fail_unless(next_value(a, &info, 10) == 10 && next_value(b, &info, 3) == 18);
  free_harness(a);
  free_harness(b);
  fail_unless_equals_int(counter(runtime, "live-bytes"), 0);
}
GST_END_TEST;

/* The frames are under way together when the fourth overflows. */
GST_START_TEST(state_survives_the_change_to_fp32)
{
  GstHarness *harness = make_harness_in(NULL, "xpufilter model-file=%s/swelling-sum.onnx precision=fp16");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_RGBx, 40, 24, "");
  static const guint8 VALUES[] = {50, 50, 50, 50, 10, 10, 10}, SUMS[] = {50, 100, 150, 200, 210, 220, 230};
  for (gsize i = 0; i < sizeof VALUES; i++)
    fail_unless_equals_int(gst_harness_push(harness, make_flat_frame(&info, VALUES[i])), GST_FLOW_OK);
  for (gsize i = 0; i < sizeof SUMS; i++) {
    g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
    fail_unless(gst_buffer_memcmp(frame, 0, &SUMS[i], 1) == 0, "frame %d has the wrong sum", (int)i);
  }
  fail_unless_equals_int(
      count_warnings(harness->element, "node \"larger\" gave a value beyond the range of fp16"), 1);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(params_change_while_playing_and_bad_ones_do_not)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  GstHarness *harness = make_harness_in(runtime, "xpufilter graph-file=%s/gain.xpu params=\"p,gain=2\"");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, 8, 8, "");
  fail_unless_equals_int(next_value(harness, &info, 10), 40);
  gst_util_set_object_arg(G_OBJECT(harness->element), "params", "p,gain=3");
  fail_unless_equals_int(next_value(harness, &info, 10), 90);
  gst_bus_set_flushing(GST_ELEMENT_BUS(harness->element), TRUE);
  gst_bus_set_flushing(GST_ELEMENT_BUS(harness->element), FALSE);
  gst_util_set_object_arg(G_OBJECT(harness->element), "params", "p,gain=1,typo=2");
  fail_unless_equals_int(next_value(harness, &info, 10), 90);
  g_autoptr(GstMessage) warning =
      gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_WARNING);
  info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, 16, 4, "");
  fail_unless(warning && next_value(harness, &info, 10) == 90);
  for (int i = 0; i < 3; i++)
    next_value(harness, &info, 1);
  drain_harness(harness);
  guint64 allocations = counter(runtime, "allocations");
  for (int i = 0; i < 9; i++, drain_harness(harness))
    next_value(harness, &info, 1);
  fail_unless_equals_int(counter(runtime, "allocations"), allocations);
  free_harness(harness);
}
GST_END_TEST;

static Suite *xpufilter_suite(void)
{
  Suite *suite = suite_create("xpufilter");
  TCase *cases = tcase_create("xpufilter");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, path_is_chosen_for_each_buffer_and_imports_are_cached, 0,
                      G_N_ELEMENTS(MEMORIES));
  tcase_add_loop_test(cases, caps_list_what_the_device_imports, 0, 2);
  tcase_add_loop_test(cases, output_is_as_near_the_input_as_downstream_allows, 0, G_N_ELEMENTS(CHOICES));
  tcase_add_test(cases, device_memory_is_downloaded_only_when_it_is_mapped);
  tcase_add_loop_test(cases, metadata_follows_the_scale_and_the_crop_is_applied, 0, 2);
  tcase_add_loop_test(cases, state_is_each_stream_s_own_until_a_flush, 0, 2);
  tcase_add_test(cases, state_survives_the_change_to_fp32);
  tcase_add_test(cases, params_change_while_playing_and_bad_ones_do_not);
  return suite;
}

GST_CHECK_MAIN(xpufilter)
