/* The dma-bufs that we allocate, on a real driver, before consumers that keep the real ones' rules. Nothing
 * runs on the device. */
#define _GNU_SOURCE
#include "frames/allocation.h"
#include "frames/memory-types.h"

#include <dlfcn.h>
#include <drm_fourcc.h>
#include <gst/check/gstcheck.h>
#include <sys/mman.h>
#include <vulkan/vulkan.h>

static const struct {
  int width, height;
} SIZES[] = {{640, 480}, {1280, 720}, {1366, 768}, {1920, 1080}, {2560, 1440}, {3840, 2160}};

static XpuDevice *device;
static VkPhysicalDeviceMemoryProperties memory_types;
static VkMemoryPropertyFlags last_exported;

void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice physicalDevice,
                                         VkPhysicalDeviceMemoryProperties *pMemoryProperties)
{
  ((PFN_vkGetPhysicalDeviceMemoryProperties)dlsym(RTLD_NEXT, __func__))(physicalDevice, pMemoryProperties);
  memory_types = *pMemoryProperties;
}

VkResult vkAllocateMemory(VkDevice logical, const VkMemoryAllocateInfo *pAllocateInfo,
                          const VkAllocationCallbacks *pAllocator, VkDeviceMemory *pMemory)
{
  const VkBaseInStructure *next = pAllocateInfo->pNext;
  if (next && next->sType == VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO)
    last_exported = memory_types.memoryTypes[pAllocateInfo->memoryTypeIndex].propertyFlags;
  return ((PFN_vkAllocateMemory)dlsym(RTLD_NEXT, __func__))(logical, pAllocateInfo, pAllocator, pMemory);
}

static VkResult get_fd(VkDevice logical, const VkMemoryGetFdInfoKHR *info, int *fd)
{
  *fd = memfd_create("frame", MFD_CLOEXEC);
  return VK_SUCCESS;
}

/* The shims export nothing. */
PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice logical, const char *pName)
{
  return g_str_equal(pName, "vkGetMemoryFdKHR")
             ? (PFN_vkVoidFunction)get_fd
             : ((PFN_vkGetDeviceProcAddr)dlsym(RTLD_NEXT, __func__))(logical, pName);
}

static void set_up(void)
{
  fail_unless((device = xpu_device_open(NULL, NULL)));
}

static void tear_down(void)
{
  xpu_device_unref(device);
}

static GstQuery *ask(guint64 modifier, int width, int height)
{
  g_autofree char *format = gst_video_dma_drm_fourcc_to_string(DRM_FORMAT_NV12, modifier);
  g_autoptr(GstCaps) caps = gst_caps_from_string("video/x-raw(memory:DMABuf),format=DMA_DRM");
  gst_caps_set_simple(caps, "drm-format", G_TYPE_STRING, format, "width", G_TYPE_INT, width, "height",
                      G_TYPE_INT, height, NULL);
  return gst_query_new_allocation(caps, TRUE);
}

/* From an element's own pool, or from the one that it offers upstream when it passes frames on. */
static GstBuffer *allocate(GstQuery *answered, gboolean is_offered)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(GstBufferPool) pool = NULL;
  GstBuffer *frame = NULL;
  if (is_offered) {
    xpu_allocation_propose(&(XpuPoolOwner){device}, answered, 4);
    gst_query_parse_nth_allocation_pool(answered, 0, &pool, NULL, NULL, NULL);
    fail_unless(pool && gst_buffer_pool_set_active(pool, TRUE));
  } else {
    pool = xpu_allocation_decide(&(XpuPoolOwner){device}, answered, &error);
  }
  if (!pool || xpu_frame_pool_acquire(pool, &frame, &error) != GST_FLOW_OK)
    fail("%s", error->message);
  gst_buffer_pool_set_active(pool, FALSE);
  return frame;
}

static gboolean lists(gboolean writes, guint64 modifier)
{
  g_autoptr(GstQuery) query = ask(modifier, 64, 64);
  g_autoptr(GstCaps) all = xpu_caps_for_device(device, writes);
  GstCaps *caps;
  gst_query_parse_allocation(query, &caps, NULL);
  return gst_caps_can_intersect(all, caps);
}

/* Intel's media driver keeps the offset as a number of rows, and its display wants whole rows of tiles. */
GST_START_TEST(intel_finds_the_chroma)
{
  guint64 modifier = lists(TRUE, I915_FORMAT_MOD_4_TILED) ? I915_FORMAT_MOD_4_TILED : I915_FORMAT_MOD_Y_TILED;
  g_autoptr(GstQuery) query = ask(modifier, SIZES[__i__].width, SIZES[__i__].height);
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  g_autoptr(GstBuffer) frame = allocate(query, FALSE);
  const GstVideoMeta *meta = gst_buffer_get_video_meta(frame);
  gsize row = meta->offset[1] / meta->stride[0];
  fail_unless_equals_int(row * meta->stride[0], meta->offset[1]);
  fail_unless(row % 32 == 0 && row >= meta->height && meta->stride[1] == meta->stride[0]);
  fail_unless(gst_buffer_get_size(frame) >=
              meta->offset[1] + (gsize)meta->stride[1] * GST_ROUND_UP_32(meta->height / 2));
}
GST_END_TEST;

GST_START_TEST(compressed_frames_are_read_and_not_written)
{
  guint n_compressed = 0;
  for (guint64 code = 16; code <= 17; code++) { /* Lunar Lake's and Battlemage's */
    n_compressed += lists(FALSE, fourcc_mod_code(INTEL, code));
    fail_if(lists(TRUE, fourcc_mod_code(INTEL, code)));
  }
  fail_unless(n_compressed == 1 && lists(TRUE, I915_FORMAT_MOD_4_TILED));
}
GST_END_TEST;

/* As an encoder does that wants rows of 2,048 bytes and 1,088 of them, and some room after those. */
static GstQuery *ask_as_v4l2(gsize size)
{
  GstQuery *query = ask(DRM_FORMAT_MOD_LINEAR, 1920, 1080);
  g_autoptr(GstStructure) padding = gst_structure_new_empty("video-meta");
  gst_buffer_pool_config_set_video_alignment(padding,
                                             &(GstVideoAlignment){.padding_bottom = 8, .padding_right = 128});
  gst_query_add_allocation_pool(query, NULL, size, 2, 32);
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, padding);
  return query;
}

GST_START_TEST(v4l2_gets_its_own_layout)
{
  enum { STRIDE = 2048, ROWS = 1088, SIZE = STRIDE * ROWS * 3 / 2 + 8192 };
  g_autoptr(GstQuery) query = ask_as_v4l2(SIZE);
  g_autoptr(GstBuffer) frame = allocate(query, __i__);
  GstVideoMeta *meta = gst_buffer_get_video_meta(frame);
  guint heights[GST_VIDEO_MAX_PLANES];
  fail_unless(meta->stride[0] == STRIDE && meta->stride[1] == STRIDE && meta->width == 1920 &&
              meta->height == 1080);
  fail_unless(meta->offset[0] == 0 && meta->offset[1] == (gsize)STRIDE * ROWS &&
              gst_buffer_get_size(frame) >= SIZE);
  fail_unless(gst_video_meta_get_plane_height(meta, heights) && heights[0] == ROWS);
}
GST_END_TEST;

/* amdgpu refuses to map memory of a type that is not visible to the host. Other consumers get the faster one.
 */
GST_START_TEST(v4l2_can_map_its_frames)
{
  g_autoptr(GstQuery) mapping = ask_as_v4l2(0), importing = ask(DRM_FORMAT_MOD_LINEAR, 1920, 1080);
  g_autoptr(GstBuffer) for_v4l2 = allocate(mapping, __i__);
  fail_unless(last_exported & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
  g_autoptr(GstBuffer) for_others = allocate(importing, __i__);
  fail_unless_equals_int(last_exported, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
}
GST_END_TEST;

static TCase *add_cases(Suite *suite, const char *name)
{
  TCase *cases = tcase_create(name);
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  return cases;
}

static Suite *consumers_suite(void)
{
  Suite *suite = suite_create("consumers");
  TCase *intel = add_cases(suite, "intel"), *xe2 = add_cases(suite, "xe2"), *amd = add_cases(suite, "amd");
  tcase_add_loop_test(intel, intel_finds_the_chroma, 0, G_N_ELEMENTS(SIZES));
  tcase_add_test(xe2, compressed_frames_are_read_and_not_written);
  tcase_add_loop_test(amd, v4l2_gets_its_own_layout, 0, 2);
  tcase_add_loop_test(amd, v4l2_can_map_its_frames, 0, 2);
  return suite;
}

GST_CHECK_MAIN(consumers)
