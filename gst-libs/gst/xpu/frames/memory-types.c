#include "frames/memory-types.h"

/* The best first. System memory is last, and owns whatever the others do not. */
static const XpuMemoryType *const TYPES[] = {&XPU_MEMORY_DEVICE, &XPU_MEMORY_DMA_BUF, &XPU_MEMORY_SHARED,
                                             &XPU_MEMORY_SYSTEM};
enum { N_TYPES = G_N_ELEMENTS(TYPES) };
G_STATIC_ASSERT((int)N_TYPES <= (int)XPU_MEMORY_RANKS);

const XpuMemoryType *xpu_memory_type_of_caps(const GstCaps *caps, guint index)
{
  const GstCapsFeatures *features = gst_caps_get_features(caps, index);
  for (guint i = 0; i < N_TYPES && !gst_caps_features_is_any(features); i++)
    if (TYPES[i]->feature && gst_caps_features_contains(features, TYPES[i]->feature))
      return TYPES[i];
  return &XPU_MEMORY_SYSTEM;
}

const XpuMemoryType *xpu_memory_type_of(GstMemory *memory, const XpuMemoryType *named)
{
  for (guint i = 0; i < N_TYPES; i++)
    if (TYPES[i]->owns(memory, TYPES[i] == named))
      return TYPES[i];
  g_assert_not_reached();
}

guint xpu_memory_type_rank(const XpuMemoryType *type)
{
  guint rank = 0;
  for (guint i = 0; i < N_TYPES; i++)
    rank = TYPES[i] == type ? N_TYPES - 1 - i : rank;
  return rank;
}

gboolean xpu_video_from_caps(XpuVideo *video, const GstCaps *caps, GError **error)
{
  return xpu_video_parse(
      video, gst_caps_is_fixed(caps) ? xpu_memory_type_of_caps(caps, 0) : &XPU_MEMORY_SYSTEM, caps, error);
}

GstCaps *xpu_caps_for_device(XpuDevice *device, gboolean writes)
{
  GstCaps *all = gst_caps_new_empty();
  for (guint i = 0; i < N_TYPES; i++) {
    g_autoptr(GstCaps) caps = TYPES[i]->caps ? gst_caps_from_string(TYPES[i]->caps) : NULL;
    gboolean narrows = device && TYPES[i]->narrow_caps;
    if (caps && (!narrows || TYPES[i]->narrow_caps(device, writes, gst_caps_get_structure(caps, 0))))
      gst_caps_append(all, g_steal_pointer(&caps));
  }
  xpu_caps_add_alternate(all);
  return all;
}

gboolean xpu_memory_wait(GstBuffer *buffer, gboolean writes, XpuGivesUp *gives_up, gpointer data)
{
  for (guint i = 0; i < gst_buffer_n_memory(buffer); i++) {
    GstMemory *memory = gst_buffer_peek_memory(buffer, i);
    const XpuMemoryType *type = xpu_memory_type_of(memory, NULL);
    if (type->wait && !type->wait(memory, writes, gives_up, data))
      return FALSE;
  }
  return TRUE;
}
