#include "frames/allocation.h"

#include "base/log.h"
#include "frames/memory-types.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

static void read_padding(const GstStructure *fields, GstVideoAlignment *padding)
{
  gst_structure_get_uint(fields, "padding-top", &padding->padding_top);
  gst_structure_get_uint(fields, "padding-bottom", &padding->padding_bottom);
  gst_structure_get_uint(fields, "padding-left", &padding->padding_left);
  gst_structure_get_uint(fields, "padding-right", &padding->padding_right);
}

static XpuConsumer read_consumer(GstQuery *query)
{
  XpuConsumer consumer = {0};
  const GstStructure *wishes = NULL;
  guint index, size = 0, most = 0;
  if (gst_query_get_n_allocation_params(query) > 0)
    gst_query_parse_nth_allocation_param(query, 0, NULL, &consumer.params);
  if (gst_query_get_n_allocation_pools(query) > 0)
    gst_query_parse_nth_allocation_pool(query, 0, NULL, &size, NULL, &most);
  consumer.takes_video_meta = gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, &index);
  consumer.has_ring = most > 0;
  if (!consumer.has_ring || !consumer.takes_video_meta)
    return consumer;
  consumer.least_size = size;
  gst_query_parse_nth_allocation_meta(query, index, &wishes);
  if (wishes)
    read_padding(wishes, &consumer.padding);
  return consumer;
}

GstBufferPool *xpu_allocation_decide(const XpuPoolOwner *owner, GstQuery *query, GError **error)
{
  XpuConsumer consumer = read_consumer(query);
  GstCaps *caps;
  gst_query_parse_allocation(query, &caps, NULL);
  const XpuMemoryType *type = xpu_memory_type_of_caps(caps, 0);
  GST_INFO_OBJECT(owner->element, "its output is %s, and downstream takes %s", type->path,
                  consumer.takes_video_meta && !consumer.has_ring ? "any strides" : "only its own strides");
  GstBufferPool *pool = type->new_pool ? type->new_pool(owner, caps, error)
                                       : xpu_frame_pool_new(type, owner, caps, &consumer, error);
  if (pool) /* It allocates nothing yet, so this cannot fail. */
    gst_buffer_pool_set_active(pool, TRUE);
  return pool;
}

/* Whether downstream asked for memory of its own, as a display sink does. That wish goes first, unless
 * our pool is of the same library, and differs only in that the device can import its frames. */
static gboolean has_special_memory(GstQuery *query, GstBufferPool *pool)
{
  g_autoptr(GstAllocator) allocator = NULL;
  if (gst_query_get_n_allocation_params(query) > 0)
    gst_query_parse_nth_allocation_param(query, 0, &allocator, NULL);
  return (pool && G_OBJECT_TYPE(pool) != GST_TYPE_VIDEO_BUFFER_POOL &&
          G_OBJECT_TYPE(pool) != GST_TYPE_BUFFER_POOL) ||
         (allocator && g_strcmp0(allocator->mem_type, GST_ALLOCATOR_SYSMEM) != 0);
}

guint xpu_allocation_propose(const XpuPoolOwner *owner, GstQuery *query, guint held)
{
  XpuConsumer consumer = read_consumer(query);
  g_autoptr(GstBufferPool) pool = NULL;
  GstCaps *caps;
  XpuVideo video;
  gboolean needs_pool, answered = gst_query_get_n_allocation_pools(query) > 0;
  guint size = 0, least = 0, most = 0;
  gst_query_parse_allocation(query, &caps, &needs_pool);
  if (!caps || !xpu_video_from_caps(&video, caps, NULL))
    return held;
  if (video.memory->meet_neighbours)
    video.memory->meet_neighbours(owner->element);
  if (answered)
    gst_query_parse_nth_allocation_pool(query, 0, &pool, &size, &least, &most);
  size = MAX(size, video.info.size);
  const char *reason = video.memory->why_not_offered ? video.memory->why_not_offered(owner->device) : NULL;
  if (!video.memory->new_pool && has_special_memory(query, pool))
    reason = "downstream wants its own memory";
  g_autoptr(GstBufferPool) offer =
      reason || !video.memory->offer ? NULL : video.memory->offer(owner, &consumer, query, caps, size);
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
