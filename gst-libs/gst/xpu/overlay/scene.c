#include "overlay/scene.h"

#include "base/numbers.h"

G_STATIC_ASSERT(sizeof(XpuFigure) == 48);

XpuScene *xpu_scene_new(void)
{
  XpuScene *scene = g_new0(XpuScene, 1);
  for (int i = 0; i < XPU_N_LAYERS; i++)
    scene->layers[i] = g_array_new(FALSE, FALSE, sizeof(XpuFigure));
  scene->bytes = g_byte_array_new();
  return scene;
}

void xpu_scene_free(XpuScene *scene)
{
  if (!scene)
    return;
  for (int i = 0; i < XPU_N_LAYERS; i++)
    g_array_unref(scene->layers[i]);
  g_byte_array_unref(scene->bytes);
  g_free(scene);
}

void xpu_scene_reset(XpuScene *scene, int width, int height, XpuOrientation orientation)
{
  scene->width = width;
  scene->height = height;
  scene->orientation = orientation;
  scene->serial++;
  scene->has_overflowed = FALSE;
  for (int i = 0; i < XPU_N_LAYERS; i++)
    g_array_set_size(scene->layers[i], 0);
  g_byte_array_set_size(scene->bytes, 0);
}

gboolean xpu_scene_clip(const XpuScene *scene, double left, double top, double right, double bottom,
                        XpuRect *rect)
{
  if (!(left < right && top < bottom)) /* which NaN is not */
    return FALSE;
  *rect = (XpuRect){(int)floor(CLAMP(left, 0, scene->width)), (int)floor(CLAMP(top, 0, scene->height)),
                    (int)ceil(CLAMP(right, 0, scene->width)), (int)ceil(CLAMP(bottom, 0, scene->height))};
  return rect->left < rect->right && rect->top < rect->bottom;
}

void *xpu_scene_add_bytes(XpuScene *scene, guint64 size, guint32 *offset)
{
  *offset = scene->bytes->len;
  scene->has_overflowed |= size > XPU_MAX_SCENE_BYTES - *offset;
  if (scene->has_overflowed)
    return NULL;
  g_byte_array_set_size(scene->bytes, *offset + xpu_round_up((gint64)size, 4));
  return scene->bytes->data + *offset;
}

void xpu_scene_add(XpuScene *scene, XpuLayer layer, XpuFigure figure)
{
  double reach = figure.kind == XPU_FIGURE_LINE   ? figure.radius + 0.5
                 : figure.kind == XPU_FIGURE_BLUR ? figure.radius
                                                  : 0;
  XpuRect bounds;
  if (!xpu_scene_clip(scene, MIN(figure.x0, figure.x1) - reach, MIN(figure.y0, figure.y1) - reach,
                      MAX(figure.x0, figure.x1) + reach, MAX(figure.y0, figure.y1) + reach, &bounds))
    return;
  figure.left = bounds.left;
  figure.top = bounds.top;
  figure.right = bounds.right;
  figure.bottom = bounds.bottom;
  g_array_append_val(scene->layers[layer], figure);
}

void xpu_scene_add_box(XpuScene *scene, XpuLayer layer, XpuRect rect, float radius, int thickness,
                       XpuColour colour)
{
  float most = (float)MIN(rect.right - rect.left, rect.bottom - rect.top) / 2;
  xpu_scene_add(scene, layer,
                (XpuFigure){.kind = XPU_FIGURE_BOX,
                            colour,
                            (float)rect.left,
                            (float)rect.top,
                            (float)rect.right,
                            (float)rect.bottom,
                            .radius = MIN(radius, most),
                            .thickness = (float)thickness});
}

void xpu_scene_add_line(XpuScene *scene, float x0, float y0, float x1, float y1, float width,
                        XpuColour colour)
{
  /* Further out, floats are too coarse to say where a line crosses the frame. */
  const float far = 1e6F;
  if (fabsf(x0) < far && fabsf(y0) < far && fabsf(x1) < far && fabsf(y1) < far)
    xpu_scene_add(scene, XPU_LAYER_LINES,
                  (XpuFigure){.kind = XPU_FIGURE_LINE, colour, x0, y0, x1, y1, .radius = width / 2});
}
