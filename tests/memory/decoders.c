/* Hardware decoders that are plugged after the start, and encoders. The frames are compared with what the
 * same element makes of them in system memory. */
#include "../check/disable.h"
#include "../check/elements.h"
#include "cuda-driver.h"
#include "two-gpus.h"

#include "frames/cuda.h"

#include <glib/gstdio.h>
#include <unistd.h>

#define INFER "xpuinfer model-file=%s/identity.onnx decoder=none"
#define FILTER "xpufilter graph-file=%s/gain.xpu params=p,gain=0.9"
#define CUDA "video/x-raw(memory:CUDAMemory)"
#define SIZE ",width=96,height=60,framerate=30/1"

/* libgstcuda's headers need CUDA's. */
gboolean gst_cuda_load_library(void);
GstObject *gst_cuda_context_new(guint device);
GstContext *gst_context_new_cuda_context(GstObject *context);
GstMiniObject *gst_cuda_stream_new(GstObject *context);
GstBufferPool *gst_cuda_buffer_pool_new(GstObject *context);
void gst_buffer_pool_config_set_cuda_stream(GstStructure *config, GstMiniObject *stream);

static GstXpuRuntime *runtime;

static void set_up(void)
{
  runtime = gst_xpu_runtime_new();
  disable("cooperative-matrix");
  fail_unless(gst_cuda_load_library());
}

static void tear_down(void)
{
  gst_clear_object(&runtime);
}

static GstPadProbeReturn answer(GstPad *pad, GstPadProbeInfo *probe, gpointer context)
{
  const char *type;
  if (GST_QUERY_TYPE(probe->data) != GST_QUERY_CONTEXT || !gst_query_parse_context_type(probe->data, &type) ||
      !gst_context_has_context_type(context, type))
    return GST_PAD_PROBE_OK;
  gst_query_set_context(probe->data, context);
  return GST_PAD_PROBE_HANDLED;
}

/* Takes @context. */
static void share_context(GstPad *pad, GstContext *context)
{
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_BOTH | GST_PAD_PROBE_TYPE_PUSH, answer, context,
                    (GDestroyNotify)gst_context_unref);
}

/* As nvh264dec does. Behind a tee, it is offered no pool. */
static GstBufferPool *plug_decoder(GstHarness *harness, guint gpu, const char *format, gboolean is_offered)
{
  g_autoptr(GstObject) context = gst_cuda_context_new(gpu);
  g_autofree char *text = g_strdup_printf(CUDA ",format=%s" SIZE, format);
  g_autoptr(GstCaps) caps = gst_caps_from_string(text);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  GstBufferPool *pool = NULL;
  share_context(harness->srcpad, gst_context_new_cuda_context(context));
  gst_harness_set_src_caps_str(harness, text);
  fail_unless(gst_pad_peer_query(harness->srcpad, query));
  if (is_offered)
    gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
  pool = pool ? pool : gst_cuda_buffer_pool_new(context);
  GstStructure *config = gst_buffer_pool_get_config(pool);
  GstMiniObject *stream = gst_cuda_stream_new(context);
  gst_buffer_pool_config_set_cuda_stream(config, stream);
  gst_mini_object_unref(stream);
  gst_buffer_pool_config_set_params(config, caps, 0, 0, 0);
  fail_unless(gst_buffer_pool_set_config(pool, config) && gst_buffer_pool_set_active(pool, TRUE));
  return pool;
}

/* The copy is still queued when this returns. */
static GstBuffer *decode(GstBufferPool *pool, const GstVideoInfo *info, GstBuffer *picture)
{
  GstBuffer *frame = NULL;
  GstVideoFrame from, to;
  fail_unless_equals_int(gst_buffer_pool_acquire_buffer(pool, &frame, NULL), GST_FLOW_OK);
  g_assert_true(gst_video_frame_map(&from, info, picture, GST_MAP_READ) &&
                gst_video_frame_map(&to, info, frame, GST_MAP_WRITE | XPU_MAP_CUDA));
  for (guint i = 0; i < info->finfo->n_planes; i++)
    cuMemcpy2DAsync_v2(&(Copy){{.type = ON_HOST, .host = from.data[i], .pitch = info->stride[i]},
                               {.type = ON_DEVICE, .device = to.data[i], .pitch = to.info.stride[i]},
                               info->stride[i],
                               GST_VIDEO_INFO_COMP_HEIGHT(info, i)},
                       NULL);
  gst_video_frame_unmap(&from);
  gst_video_frame_unmap(&to);
  return frame;
}

/* Takes @frame, and gives its tensor, or else its pixels with GStreamer's usual strides. */
static GstBuffer *result_of(GstBuffer *frame, const GstVideoInfo *info)
{
  g_autoptr(GstBuffer) taken = frame;
  const GstTensorMeta *tensors = gst_buffer_get_tensor_meta(taken);
  GstVideoFrame from, to;
  if (tensors)
    return gst_buffer_copy_deep(tensors->tensors[0]->data);
  GstBuffer *copy = make_flat_frame(info, 0);
  g_assert_true(gst_video_frame_map(&from, info, frame, GST_MAP_READ) &&
                gst_video_frame_map(&to, info, copy, GST_MAP_WRITE));
  gst_video_frame_copy(&to, &from);
  gst_video_frame_unmap(&from);
  gst_video_frame_unmap(&to);
  return copy;
}

static GstBuffer *with_object(GstBuffer *frame)
{
  GstAnalyticsODMtd object;
  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame),
                                         g_quark_from_string("a"), 11, 7, 40, 30, 1, &object);
  return frame;
}

static int count_fds(void)
{
  g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
  int count = 0;
  while (g_dir_read_name(folder))
    count++;
  return count;
}

/* With no @pool, the frames come in system memory. */
static void compare_with_system_memory(GstHarness *harness, GstBufferPool *pool, const char *line,
                                       const char *format)
{
  enum { FRAMES = 12, WARM_UP = 4 };
  GstHarness *plain = make_harness_in(NULL, line);
  GstVideoInfo info = set_format(plain, gst_video_format_from_string(format), 96, 60, ",framerate=30/1");
  guint64 imports = 0;
  int fds = 0;
  for (guint i = 0; i < FRAMES; i++) {
    g_autoptr(GstBuffer) picture = make_noise(info.size, i);
    GstBuffer *frame = pool ? decode(pool, &info, picture) : gst_buffer_copy(picture);
    g_autoptr(GstBuffer) got = result_of(gst_harness_push_and_pull(harness, with_object(frame)), &info);
    g_autoptr(GstBuffer) expected =
        result_of(gst_harness_push_and_pull(plain, with_object(gst_buffer_copy(picture))), &info);
    fail_unless(same_bytes(got, expected), "frame %u differs", i);
    drain_harness(harness);
    imports = i == WARM_UP ? counter(runtime, "imports") : imports;
    fds = i == WARM_UP ? count_fds() : fds;
  }
  fail_unless_equals_int(counter(runtime, "imports"), imports);
  fail_unless_equals_int(count_fds(), fds);
  free_harness(plain);
}

static void expect_field(GstHarness *harness, const char *field, const char *text)
{
  g_autoptr(GstStructure) stream = stream_stats(runtime, harness);
  const char *value = gst_structure_get_string(stream, field);
  fail_unless(value && strstr(value, text), "%s is %s, and not %s", field, value, text);
}

static void unplug(GstHarness *harness, GstBufferPool *pool)
{
  free_harness(harness);
  gst_buffer_pool_set_active(pool, FALSE);
  gst_object_unref(pool);
}

static const struct {
  const char *line, *format;
  gboolean writes;
} IN_PLACE[] = {
    {INFER, "NV12"},        {INFER, "P010_10LE"},        {FILTER, "NV12", TRUE},
    {FILTER, "I420", TRUE}, {FILTER, "Y444_16LE", TRUE}, {"xpuoverlay draw-labels=false", "NV12", TRUE}};

/* This fails without the wait for the decoder, and when a frame's last download is taken for its pixels. */
GST_START_TEST(cuda_frames_are_used_in_place)
{
  g_object_set(runtime, "zero-copy", GST_XPU_ZERO_COPY_REQUIRE, NULL);
  GstHarness *harness = make_harness_in(runtime, IN_PLACE[__i__].line);
  gst_harness_set_sink_caps_str(harness, CUDA);
  GstBufferPool *pool = plug_decoder(harness, 0, IN_PLACE[__i__].format, TRUE);
  compare_with_system_memory(harness, pool, IN_PLACE[__i__].line, IN_PLACE[__i__].format);
  expect_field(harness, "memory-path", "cuda");
  if (IN_PLACE[__i__].writes)
    expect_field(harness, "output-memory-path", "cuda");
  fail_if(counter(runtime, "uploaded-bytes") || counter(runtime, "downloaded-bytes") ||
          counter(runtime, "cpu-copied-bytes"));
  unplug(harness, pool);
}
GST_END_TEST;

/* An encoder would copy any other through the CPU. With no encoder's and no decoder's, the element makes one.
 */
GST_START_TEST(output_is_in_the_encoders_context)
{
  g_autoptr(GstObject) context = gst_cuda_context_new(0);
  GstHarness *harness = make_harness_in(runtime, FILTER);
  if (__i__)
    share_context(harness->sinkpad, gst_context_new_cuda_context(context));
  gst_harness_set_sink_caps_str(harness, CUDA);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_NV12, 96, 60, ",framerate=30/1");
  g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(harness, make_flat_frame(&info, 9));
  fail_unless_equals_int(xpu_cuda_memory_context(gst_buffer_peek_memory(frame, 0)) == context, __i__);
  compare_with_system_memory(harness, NULL, FILTER, "NV12");
  expect_field(harness, "output-memory-path", "cuda");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(other_cuda_frames_are_copied_and_counted)
{
  GstHarness *harness = make_harness_in(runtime, __i__ ? INFER " device=gpu0" : INFER);
  GstBufferPool *pool = plug_decoder(harness, __i__, "NV12", __i__);
  compare_with_system_memory(harness, pool, INFER, "NV12");
  expect_field(harness, "copy-reason", __i__ ? "on another GPU than gpu0" : "cannot be exported");
  for (const char *const *name =
           (const char *[]){"uploaded-bytes", "downloaded-bytes", "cpu-copied-bytes", NULL};
       *name; name++)
    fail_unless_equals_int(counter(runtime, *name), 12 * 96 * 60 * 3 / 2);
  unplug(harness, pool);
}
GST_END_TEST;

GST_START_TEST(auto_follows_a_cuda_decoder)
{
  const char *line = __i__ ? FILTER : INFER;
  GstHarness *harness = make_harness_in(runtime, line);
  expect_field(harness, "device", "gpu0");
  GstBufferPool *pool = plug_decoder(harness, 1, "NV12", TRUE);
  compare_with_system_memory(harness, pool, line, "NV12");
  expect_field(harness, "device", "gpu1");
  expect_field(harness, "memory-path", "cuda");
  unplug(harness, pool);
}
GST_END_TEST;

static void get_path(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  g_value_set_string(value, SECOND_NODE);
}

static void display_class_init(gpointer klass, gpointer data)
{
  G_OBJECT_CLASS(klass)->get_property = get_path;
  g_object_class_install_property(klass, 1, g_param_spec_string("path", NULL, NULL, NULL, G_PARAM_READABLE));
}

static void plug_va_decoder(GstHarness *harness)
{
  GType type = g_type_register_static_simple(GST_TYPE_OBJECT, "VaDisplay", sizeof(GstObjectClass),
                                             display_class_init, sizeof(GstObject), NULL, 0);
  g_autoptr(GstObject) display = gst_object_ref_sink(g_object_new(type, NULL));
  GstContext *context = gst_context_new("gst.va.display.handle", TRUE);
  gst_structure_set(gst_context_writable_structure(context), "gst-display", GST_TYPE_OBJECT, display, NULL);
  share_context(harness->srcpad, context);
}

static const struct {
  const char *line, *device;
} CHAINS[] = {
    {INFER " name=a ! xpuoverlay name=b", "gpu1"},
    {INFER " name=a ! xpuoverlay name=b device=gpu0", "gpu0"},
    {INFER " name=a device=gpu0 ! xpuoverlay name=b", "gpu0"},
};

GST_START_TEST(a_chain_follows_a_va_decoder_unless_a_device_is_named)
{
  g_autoptr(GString) line = g_string_new(CHAINS[__i__].line);
  g_string_replace(line, "%s", g_getenv("XPU_TEST_MODELS"), 0);
  g_autoptr(GstElement) bin = gst_object_ref_sink(gst_parse_bin_from_description(line->str, TRUE, NULL));
  g_autoptr(GstContext) context = gst_xpu_runtime_to_context(runtime);
  gst_element_set_context(bin, context);
  GstHarness *harness = gst_harness_new_with_element(bin, "sink", "src");
  plug_va_decoder(harness);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_NV12, 96, 60, "");
  g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(harness, make_flat_frame(&info, 9));
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  fail_unless(has_result(frame) && count_entries(stats, "streams") == 2);
  fail_unless_equals_string(gst_structure_get_string(find_entry(stats, "streams", "name", "a"), "device"),
                            CHAINS[__i__].device);
  fail_unless_equals_string(gst_structure_get_string(find_entry(stats, "streams", "name", "b"), "device"),
                            CHAINS[__i__].device);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(a_model_that_is_gone_when_it_moves_is_one_error)
{
  g_autofree char *model = g_build_filename(g_getenv("XPU_TEST_MODELS"), "identity.onnx", NULL);
  g_autofree char *folder = g_dir_make_tmp(NULL, NULL), *link = g_build_filename(folder, "gone.onnx", NULL);
  g_autofree char *line = g_strconcat("xpuinfer decoder=none model-file=", link, NULL);
  fail_unless(symlink(model, link) == 0);
  GstHarness *harness = make_harness_in(runtime, line);
  fail_unless(g_remove(link) == 0 && g_remove(folder) == 0);
  plug_va_decoder(harness);
  g_autoptr(GstCaps) caps = gst_caps_from_string("video/x-raw,format=NV12" SIZE);
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_pad_push_event(harness->srcpad, gst_event_new_caps(caps));
  gst_pad_push_event(harness->srcpad, gst_event_new_segment(&segment));
  fail_unless(gst_pad_push(harness->srcpad, make_noise(9000, 0)) < GST_FLOW_EOS);
  gst_pad_push_event(harness->srcpad, gst_event_new_eos());
  expect_one_error(harness->element, "gone.onnx");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(cuda_can_be_switched_off)
{
  disable(__i__ ? "cooperative-matrix,cuda" : "cooperative-matrix");
  GstHarness *harness = make_harness_in(runtime, FILTER);
  g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(harness->srcpad, NULL), cuda = gst_caps_from_string(CUDA);
  fail_unless_equals_int(gst_caps_can_intersect(caps, cuda), !__i__);
  free_harness(harness);
}
GST_END_TEST;

static Suite *decoders_suite(void)
{
  Suite *suite = suite_create("decoders");
  TCase *cases = tcase_create("decoders");
  suite_add_tcase(suite, cases);
  tcase_add_unchecked_fixture(cases, install_two_gpus, remove_two_gpus);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  tcase_add_loop_test(cases, cuda_frames_are_used_in_place, 0, G_N_ELEMENTS(IN_PLACE));
  tcase_add_loop_test(cases, output_is_in_the_encoders_context, 0, 2);
  tcase_add_loop_test(cases, other_cuda_frames_are_copied_and_counted, 0, 2);
  tcase_add_loop_test(cases, auto_follows_a_cuda_decoder, 0, 2);
  tcase_add_loop_test(cases, a_chain_follows_a_va_decoder_unless_a_device_is_named, 0, G_N_ELEMENTS(CHAINS));
  tcase_add_test(cases, a_model_that_is_gone_when_it_moves_is_one_error);
  tcase_add_loop_test(cases, cuda_can_be_switched_off, 0, 2);
  return suite;
}

GST_CHECK_MAIN(decoders)
