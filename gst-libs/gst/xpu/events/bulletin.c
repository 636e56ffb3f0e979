#include "events/bulletin.h"

#define META_NAME "GstXpuEventsMeta"

typedef struct {
  GstMeta meta;
  XpuBulletin bulletin;
} BulletinMeta;

static XpuBulletin *attach(GstBuffer *frame, const GstMetaInfo *info, const XpuBulletin *bulletin)
{
  XpuBulletin *copy = &((BulletinMeta *)gst_buffer_add_meta(frame, info, NULL))->bulletin;
  *copy = *bulletin;
  xpu_journal_ref(copy->journal);
  xpu_zones_ref(copy->zones);
  g_bytes_ref(copy->counts);
  if (copy->entry)
    xpu_journal_entry_ref(copy->entry);
  if (copy->removed)
    g_array_ref(copy->removed);
  return copy;
}

static gboolean init(GstMeta *meta, gpointer unused, GstBuffer *frame)
{
  return TRUE;
}

static void release(GstMeta *meta, GstBuffer *frame)
{
  XpuBulletin *bulletin = &((BulletinMeta *)meta)->bulletin;
  xpu_journal_unref(bulletin->journal);
  xpu_journal_entry_unref(bulletin->entry);
  xpu_zones_unref(bulletin->zones);
  g_bytes_unref(bulletin->counts);
  g_clear_pointer(&bulletin->removed, g_array_unref);
}

static gboolean transform(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type, gpointer data)
{
  attach(to, meta->info, &((BulletinMeta *)meta)->bulletin);
  return TRUE;
}

static const GstMetaInfo *meta_info(void)
{
  static const char *tags[] = {NULL};
  static gsize info;
  if (g_once_init_enter(&info)) {
    /* A program that links this folder too shares the plugin's. */
    const GstMetaInfo *known = gst_meta_get_info(META_NAME);
    g_once_init_leave(
        &info, (gsize)(known ? known
                             : gst_meta_register(gst_meta_api_type_register(META_NAME "API", tags), META_NAME,
                                                 sizeof(BulletinMeta), init, release, transform)));
  }
  return (const GstMetaInfo *)info;
}

void xpu_bulletin_add(GstBuffer *frame, const XpuBulletin *bulletin)
{
  XpuBulletin *added = attach(frame, meta_info(), bulletin);
  const XpuGeometry *geometry = xpu_geometry_get(frame);
  added->knows_original = geometry != NULL;
  if (!geometry)
    return;
  const GstVideoRectangle *visible = &geometry->visible;
  XpuAffine to_buffer = xpu_affine_rectangle(visible->x, visible->y, visible->w, visible->h);
  XpuAffine back = xpu_affine_invert(&geometry->from_original);
  added->to_original = xpu_affine_join(&to_buffer, &back);
  added->was_broken = geometry->is_broken;
}

const XpuBulletin *xpu_bulletin_next(GstBuffer *frame, gpointer *state)
{
  BulletinMeta *meta = (BulletinMeta *)gst_buffer_iterate_meta_filtered(frame, state, meta_info()->api);
  return meta ? &meta->bulletin : NULL;
}

XpuAffine xpu_bulletin_to_frame(const XpuBulletin *bulletin, GstBuffer *frame, XpuSize size)
{
  const XpuGeometry *geometry = xpu_geometry_get(frame);
  XpuAffine to_stored = xpu_orientation_to_stored(bulletin->orientation, 1, 1);
  XpuAffine onwards = xpu_affine_rectangle(0, 0, size.width, size.height);
  if (geometry && bulletin->knows_original && geometry->is_broken == bulletin->was_broken) {
    onwards = xpu_affine_join(&bulletin->to_original, &geometry->from_original);
    onwards.x0 -= geometry->visible.x;
    onwards.y0 -= geometry->visible.y;
  }
  return xpu_affine_join(&to_stored, &onwards);
}
