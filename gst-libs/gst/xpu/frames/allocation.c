#include "frames/allocation.h"

#include "base/log.h"
#include "frames/memory-types.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

/* V4L2 devices say that they take video metadata, but v4l2sink keeps to the layout that the caps imply. They
 * are the consumers with a fixed ring of buffers. */
static gboolean takes_padding(GstQuery *query)
{
  guint most = 0;
  if (gst_query_get_n_allocation_pools(query) > 0)
    gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, NULL, &most);
  return !most && gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
}

GstBufferPool *xpu_allocation_decide(const XpuPoolOwner *owner, GstQuery *query, GError **error)
{
  GstAllocationParams params = {0};
  GstCaps *caps;
  gst_query_parse_allocation(query, &caps, NULL);
  if (gst_query_get_n_allocation_params(query) > 0)
    gst_query_parse_nth_allocation_param(query, 0, NULL, &params);
  const XpuMemoryType *type = xpu_memory_type_of_caps(caps, 0);
  GST_INFO_OBJECT(owner->element, "its output is %s, and downstream takes %s", type->path,
                  takes_padding(query) ? "any strides" : "only the usual strides");
  GstBufferPool *pool = xpu_frame_pool_new(type, owner, caps, &params, takes_padding(query), error);
  if (pool) /* It allocates nothing yet, so this cannot fail. */
    gst_buffer_pool_set_active(pool, TRUE);
  return pool;
}

/* Whether downstream asked for memory of its own, as a display sink does. That wish goes first. */
static gboolean has_special_memory(GstQuery *query, GstBufferPool *pool)
{
  g_autoptr(GstAllocator) allocator = NULL;
  if (gst_query_get_n_allocation_params(query) > 0)
    gst_query_parse_nth_allocation_param(query, 0, &allocator, NULL);
  return (pool && G_OBJECT_TYPE(pool) != GST_TYPE_VIDEO_BUFFER_POOL &&
          G_OBJECT_TYPE(pool) != GST_TYPE_BUFFER_POOL) ||
         (allocator && g_strcmp0(allocator->mem_type, GST_ALLOCATOR_SYSMEM) != 0);
}

guint xpu_allocation_propose(XpuDevice *device, GstQuery *query, guint held)
{
  g_autoptr(GstBufferPool) pool = NULL;
  GstCaps *caps;
  XpuVideo video;
  gboolean needs_pool, answered = gst_query_get_n_allocation_pools(query) > 0;
  guint size = 0, least = 0, most = 0;
  gst_query_parse_allocation(query, &caps, &needs_pool);
  if (!caps || !xpu_video_from_caps(&video, caps, NULL))
    return held;
  if (answered)
    gst_query_parse_nth_allocation_pool(query, 0, &pool, &size, &least, &most);
  size = MAX(size, video.info.size);
  const char *reason = video.memory->why_not_offered ? video.memory->why_not_offered(device) : NULL;
  if (has_special_memory(query, pool))
    reason = "downstream wants its own memory";
  g_autoptr(GstBufferPool) offer =
      reason || !video.memory->offer ? NULL : video.memory->offer(device, query, caps, size);
  if (offer)
    GST_INFO("upstream is offered %s frames", video.memory->path);
  else
    GST_INFO("upstream is offered no pool, since %s",
             reason ? reason : "the device cannot allocate such frames for it");
  if (offer) {
    gst_object_replace((GstObject **)&pool, needs_pool ? GST_OBJECT(offer) : NULL);
    most = 0;
  }
  held = most ? MIN(held, most - MIN(least, most)) : held;
  least += held;
  if (answered)
    gst_query_set_nth_allocation_pool(query, 0, pool, size, least, most);
  else
    gst_query_add_allocation_pool(query, pool, size, least, most);
  if (video.memory->needs_video_meta && !gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL))
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  return held;
}
