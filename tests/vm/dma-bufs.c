/* Real dma-bufs, in the guest. Every pipeline has zero-copy=require, and its frames are compared with what
 * the same elements make of a copy in system memory. */
#include "../check/disable.h"
#include "../check/elements.h"

#include <fcntl.h>
#include <gst/allocators/allocators.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xf86drm.h>

#define DMA_DRM "video/x-raw(memory:DMABuf),format=DMA_DRM,drm-format=NV12"
#define INFER "xpuinfer model-file=%s/identity.onnx decoder=none qos=false"
#define FILTER "xpufilter graph-file=%s/gain.xpu params=p,gain=0.9 qos=false"
#define OVERLAY "xpuoverlay draw-labels=false qos=false"

enum { FRAMES = 16, WIDTH = 320, HEIGHT = 180 };

static GstXpuRuntime *runtime;
static int dma_bufs_before;

static int count_dma_bufs(void)
{
  g_autofree char *text = NULL;
  fail_unless(g_file_get_contents("/sys/kernel/debug/dma_buf/bufinfo", &text, NULL, NULL));
  return (int)g_ascii_strtoll(g_strrstr(text, "Total ") + strlen("Total "), NULL, 10);
}

static void set_up(void)
{
  g_autoptr(GstXpuRuntime) other = gst_xpu_runtime_new();
  gst_xpu_device_unref(gst_xpu_device_open(other, NULL, NULL)); /* The driver keeps one of its own. */
  dma_bufs_before = count_dma_bufs();
  runtime =
      gst_object_ref_sink(g_object_new(GST_TYPE_XPU_RUNTIME, "zero-copy", GST_XPU_ZERO_COPY_REQUIRE, NULL));
}

static void tear_down(void)
{
  fail_if(counter(runtime, "uploaded-bytes") || counter(runtime, "downloaded-bytes") ||
          counter(runtime, "cpu-copied-bytes"));
  fail_unless_equals_int(counter(runtime, "live-bytes"), 0);
  gst_clear_object(&runtime);
  for (int i = 0; i < 50 && count_dma_bufs() > dma_bufs_before; i++) /* The kernel closes files later. */
    g_usleep(100000);
  fail_unless_equals_int(count_dma_bufs(), dma_bufs_before);
  disable("");
}

/* With its metadata, and GStreamer's usual strides. */
static GstBuffer *copy_to_system_memory(GstBuffer *frame)
{
  GstVideoInfo info;
  GstVideoFrame from, to;
  gst_video_info_set_format(&info, GST_VIDEO_FORMAT_NV12, WIDTH, HEIGHT);
  GstBuffer *copy = gst_buffer_new_allocate(NULL, info.size, NULL);
  g_autoptr(GstBuffer) plain = gst_buffer_copy_region(frame, GST_BUFFER_COPY_MEMORY, 0, -1);
  GstVideoMeta *meta = gst_buffer_get_video_meta(frame);
  if (meta)
    gst_buffer_add_video_meta_full(plain, 0, GST_VIDEO_FORMAT_NV12, WIDTH, HEIGHT, 2, meta->offset,
                                   meta->stride);
  g_assert_true(gst_video_frame_map(&from, &info, plain, GST_MAP_READ) &&
                gst_video_frame_map(&to, &info, copy, GST_MAP_WRITE));
  gst_video_frame_copy(&to, &from);
  gst_video_frame_unmap(&from);
  gst_video_frame_unmap(&to);
  return copy;
}

static void add_object(GstBuffer *frame)
{
  GstAnalyticsODMtd object;
  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame),
                                         g_quark_from_string("a"), 31, 17, 99, 77, 1, &object);
}

typedef struct {
  GPtrArray *inputs, *outputs; /* copies, or for xpuinfer the results */
  GHashTable *memories;        /* the camera's */
  guint n_fds;
  GstCaps *caps[3]; /* from the camera, into the last element, and out of it */
} Watch;

static GstPadProbeReturn see_input(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  Watch *watch = data;
  GstBuffer *frame = probe->data = gst_buffer_make_writable(probe->data);
  watch->n_fds = gst_buffer_n_memory(frame);
  for (guint i = 0; i < watch->n_fds; i++) {
    g_assert_true(gst_is_dmabuf_memory(gst_buffer_peek_memory(frame, i)));
    g_hash_table_add(watch->memories,
                     GINT_TO_POINTER(gst_dmabuf_memory_get_fd(gst_buffer_peek_memory(frame, i))));
  }
  g_ptr_array_add(watch->inputs, copy_to_system_memory(frame));
  add_object(frame);
  return GST_PAD_PROBE_OK;
}

static GstBuffer *result_of(GstBuffer *frame)
{
  const GstTensorMeta *tensors = gst_buffer_get_tensor_meta(frame);
  return tensors ? gst_buffer_ref(tensors->tensors[0]->data) : copy_to_system_memory(frame);
}

static GstPadProbeReturn see_output(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  g_assert_true(gst_is_dmabuf_memory(gst_buffer_peek_memory(probe->data, 0)));
  g_ptr_array_add(((Watch *)data)->outputs, result_of(probe->data));
  return GST_PAD_PROBE_OK;
}

static void add_probe(GstElement *pipeline, const char *name, const char *pad_name, GstPadProbeCallback probe,
                      Watch *watch)
{
  g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), name);
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, pad_name);
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, probe, watch, NULL);
}

/* As they would be for system memory. */
static GstCaps *plain_caps_at(GstElement *pipeline, const char *name, const char *pad_name)
{
  g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), name);
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, pad_name);
  GstCaps *caps = gst_pad_get_current_caps(pad);
  if (!caps)
    return NULL;
  caps = gst_caps_make_writable(caps);
  gst_caps_set_features_simple(caps, NULL);
  gst_caps_set_simple(caps, "format", G_TYPE_STRING, "NV12", NULL);
  gst_structure_remove_field(gst_caps_get_structure(caps, 0), "drm-format");
  return caps;
}

static GstStructure *play(const char *line, Watch *watch)
{
  g_autoptr(GString) text = g_string_new(line);
  g_autoptr(GError) error = NULL;
  g_string_replace(text, "%s", g_getenv("XPU_TEST_MODELS"), 0);
  g_autoptr(GstElement) pipeline =
      gst_object_ref_sink(gst_parse_launch_full(text->str, NULL, GST_PARSE_FLAG_FATAL_ERRORS, &error));
  g_autoptr(GstContext) context = gst_xpu_runtime_to_context(runtime);
  gst_element_set_context(pipeline, context);
  add_probe(pipeline, "camera", "src", see_input, watch);
  add_probe(pipeline, "sink", "sink", see_output, watch);
  g_print("%s\n", text->str);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                                             GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  GstStructure *stats = gst_xpu_runtime_get_stats(runtime);
  watch->caps[0] = plain_caps_at(pipeline, "camera", "src");
  watch->caps[1] = plain_caps_at(pipeline, "last", "sink");
  watch->caps[2] = plain_caps_at(pipeline, "last", "src");
  if (strstr(line, "waylandsink")) /* It shows frames after EOS, and may keep one if it is stopped sooner. */
    g_usleep(2 * G_TIME_SPAN_SECOND);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
    fail("%s", gst_structure_to_string(gst_message_get_structure(message)));
  return stats;
}

/* A compositor keeps the last frame that it drew, so each test has its own. */
static GstStructure *play_with_compositor(const char *line, Watch *watch)
{
  g_auto(GStrv) command = g_strsplit("weston --backend=headless --renderer=gl --shell=kiosk --socket=guest "
                                     "--width=320 --height=180 --idle-time=0 --log=/run/weston.log",
                                     " ", -1);
  g_autofree char *socket = g_build_filename(g_get_user_runtime_dir(), "guest", NULL);
  GPid weston;
  fail_unless(g_spawn_async(NULL, command, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                            &weston, NULL));
  for (; !g_file_test(socket, G_FILE_TEST_EXISTS); g_usleep(100000))
    fail_if(waitpid(weston, NULL, WNOHANG), "weston did not start");
  g_setenv("WAYLAND_DISPLAY", "guest", TRUE);
  GstStructure *stats = play(line, watch);
  kill(weston, SIGTERM);
  waitpid(weston, NULL, 0);
  return stats;
}

static void compare_with_system_memory(const Watch *watch, const char *const *elements)
{
  GstHarness *harnesses[2] = {0};
  guint n_different = 0;
  fail_unless(watch->inputs->len == FRAMES && watch->outputs->len == FRAMES);
  for (int i = 0; elements[i]; i++) {
    harnesses[i] = make_harness_in(NULL, elements[i]);
    gst_harness_set_caps(harnesses[i], gst_caps_ref(watch->caps[i]), gst_caps_ref(watch->caps[i + 1]));
  }
  for (guint i = 0; i < FRAMES; i += 5) {
    g_autoptr(GstBuffer) frame = gst_buffer_copy(watch->inputs->pdata[i]);
    add_object(frame);
    for (int j = 0; elements[j]; j++)
      frame = gst_harness_push_and_pull(harnesses[j], frame);
    g_autoptr(GstBuffer) expected = result_of(frame);
    n_different += !same_bytes(expected, watch->outputs->pdata[i]);
  }
  for (int i = 0; elements[i]; i++)
    free_harness(harnesses[i]);
  fail_unless_equals_int(n_different, 0); /* only now, or the next test would wait for their threads */
}

static const struct {
  guint n_fds;
  gboolean as_images;
  const char *elements[3], *sink;
} PIPELINES[] = {
#define V4L2SINK "v4l2sink device=/dev/video1 io-mode=dmabuf-import"
    {1, FALSE, {INFER}, "fakesink"},
    {2, FALSE, {INFER}, "fakesink"},
    {1, TRUE, {INFER}, "fakesink"},
    {2, TRUE, {INFER}, "fakesink"},
    {1, FALSE, {FILTER, OVERLAY}, V4L2SINK},
    {2, TRUE, {FILTER, OVERLAY}, V4L2SINK},
    {2, FALSE, {FILTER, OVERLAY}, "waylandsink"},
    {1, TRUE, {FILTER, OVERLAY}, "waylandsink"},
};

GST_START_TEST(camera_to_sink_with_no_copy)
{
  const char *const *elements = PIPELINES[__i__].elements;
  guint n_fds = PIPELINES[__i__].n_fds;
  gboolean as_images = PIPELINES[__i__].as_images;
  g_autofree char *chain = g_strjoinv(" ! ", (char **)elements);
  g_autofree char *line =
      g_strdup_printf("v4l2src name=camera device=/dev/video%d num-buffers=%d ! " DMA_DRM
                      ",width=%d,height=%d ! %s name=last ! %s name=sink sync=false",
                      n_fds == 1 ? 0 : 2, FRAMES, WIDTH, HEIGHT, chain, PIPELINES[__i__].sink);
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)gst_mini_object_unref);
  g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func((GDestroyNotify)gst_mini_object_unref);
  g_autoptr(GHashTable) memories = g_hash_table_new(NULL, NULL);
  Watch watch = {inputs, outputs, memories};
  disable(as_images ? "linear-buffers,timestamps" : "timestamps");
  g_autoptr(GstStructure) stats = (strstr(line, "waylandsink") ? play_with_compositor : play)(line, &watch);
  const GstStructure *last = find_entry(stats, "streams", "name", "last");
  guint pool_size = g_hash_table_size(memories) / n_fds, imports = pool_size * (as_images ? 2 : n_fds);
  fail_unless(watch.n_fds == n_fds && pool_size < FRAMES);
  fail_unless_equals_string(
      gst_structure_get_string(last, elements[1] ? "output-memory-path" : "memory-path"),
      as_images ? "dma-buf-image" : "dma-buf");
  if (elements[1] && as_images) /* Its own frames are written as images too. */
    fail_unless(count_in(stats, "imports") > imports && count_in(stats, "imports") < imports + 2 * FRAMES);
  else
    fail_unless_equals_int(count_in(stats, "imports"), imports);
  compare_with_system_memory(&watch, elements);
  for (int i = 0; i < 3; i++)
    gst_caps_unref(watch.caps[i]);
}
GST_END_TEST;

/* vgem's own ioctls, which libdrm has no header for. */
typedef struct {
  guint32 handle, flags, fence, padding;
} FenceAttach;
#define FENCE_ATTACH DRM_IOWR(DRM_COMMAND_BASE + 1, FenceAttach)
#define FENCE_SIGNAL DRM_IOW(DRM_COMMAND_BASE + 2, guint32[2])
enum { FENCE_FOR_WRITING = 1 };

static gpointer push_frame(gpointer data)
{
  gpointer *order = data;
  return GINT_TO_POINTER(gst_harness_push(order[0], gst_buffer_ref(order[1])));
}

static GstBuffer *take_offered_frame(GstHarness *harness)
{
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->srcpad);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  g_autoptr(GstBufferPool) pool = NULL;
  GstBuffer *frame = NULL;
  fail_unless(gst_pad_peer_query(harness->srcpad, query));
  gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
  fail_unless(pool && gst_buffer_pool_set_active(pool, TRUE));
  fail_unless_equals_int(gst_buffer_pool_acquire_buffer(pool, &frame, NULL), GST_FLOW_OK);
  gst_buffer_pool_set_active(pool, FALSE);
  return frame;
}

GST_START_TEST(pending_fence_delays_only_its_own_stream)
{
  int vgem = open("/dev/dri/card0", O_RDWR | O_CLOEXEC);
  struct drm_mode_create_dumb dumb = {.width = 64, .height = 96, .bpp = 8};
  fail_unless(ioctl(vgem, DRM_IOCTL_MODE_CREATE_DUMB, &dumb) == 0);
  struct drm_prime_handle prime = {dumb.handle, DRM_RDWR};
  fail_unless(ioctl(vgem, DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime) == 0);
  disable("timestamps");
  g_autoptr(GstAllocator) allocator = gst_dmabuf_allocator_new();
  g_autoptr(GstBuffer) fenced = gst_buffer_new(), free_frame = NULL;
  gpointer order[2];
  gst_buffer_append_memory(fenced, gst_dmabuf_allocator_alloc(allocator, prime.fd, dumb.size));
  GstHarness *slow = make_harness_in(runtime, INFER), *quick = make_harness_in(runtime, INFER);
  gst_harness_set_src_caps_str(slow, DMA_DRM ",width=64,height=64");
  gst_harness_set_src_caps_str(quick, DMA_DRM ",width=64,height=64");
  free_frame = take_offered_frame(quick);
  fail_unless(gst_is_dmabuf_memory(gst_buffer_peek_memory(free_frame, 0)));
  gst_buffer_unref(gst_harness_push_and_pull(quick, gst_buffer_ref(free_frame)));

  order[0] = slow;
  order[1] = fenced;
  for (int flushes = 0; flushes < 2; flushes++) {
    FenceAttach fence = {dumb.handle, FENCE_FOR_WRITING};
    fail_unless(ioctl(vgem, FENCE_ATTACH, &fence) == 0);
    GThread *thread = g_thread_new("slow", push_frame, order);
    for (int i = 0; i < 3; i++)
      gst_buffer_unref(gst_harness_push_and_pull(quick, gst_buffer_ref(free_frame)));
    fail_unless_equals_int(gst_harness_buffers_received(slow), flushes);
    if (flushes)
      gst_harness_push_event(slow, gst_event_new_flush_start());
    else /* This fails if the kernel has given up on the fence, after ten seconds. */
      fail_unless(ioctl(vgem, FENCE_SIGNAL, (guint32[]){fence.fence, 0}) == 0);
    fail_unless_equals_int(GPOINTER_TO_INT(g_thread_join(thread)), flushes ? GST_FLOW_FLUSHING : GST_FLOW_OK);
    if (!flushes)
      gst_buffer_unref(gst_harness_pull(slow));
  }
  free_harness(slow);
  free_harness(quick);
  close(vgem);
}
GST_END_TEST;

static Suite *guest_suite(void)
{
  Suite *suite = suite_create("dma-bufs");
  TCase *cases = tcase_create("dma-bufs");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  tcase_add_loop_test(cases, camera_to_sink_with_no_copy, 0, G_N_ELEMENTS(PIPELINES));
  tcase_add_test(cases, pending_fence_delays_only_its_own_stream);
  return suite;
}

GST_CHECK_MAIN(guest)
