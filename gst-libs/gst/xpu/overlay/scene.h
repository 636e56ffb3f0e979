/* What is drawn on one frame: flat figures in frame pixels, and the bitmaps that they show. */
#pragma once

#include "base/orientation.h"

/* The right and bottom are outside it. */
typedef struct {
  int left, top, right, bottom;
} XpuRect;

/* Red is the lowest byte and alpha the highest. */
typedef guint32 XpuColour;
#define XPU_RGBA(red, green, blue, alpha)                                                                    \
  ((XpuColour)(red) | (XpuColour)(green) << 8 | (XpuColour)(blue) << 16 | (XpuColour)(alpha) << 24)

/* A byte for each pixel, in rows without padding, at @offset in the scene's bytes. */
typedef struct {
  guint32 offset, width, height;
} XpuBitmap;

typedef enum {
  XPU_FIGURE_BOX,
  XPU_FIGURE_LINE,
  XPU_FIGURE_TEXT,
  XPU_FIGURE_MASK,
  XPU_FIGURE_BLUR
} XpuFigureKind;

/* As kernels/figures.glsl reads it. */
typedef struct {
  guint16 left, top, right, bottom; /* it touches no pixel outside these */
  guint32 kind;
  XpuColour colour;
  float x0, y0, x1, y1; /* opposite corners, or a line's ends */
  union {
    struct {
      float radius;    /* of a box's corners, of a line's pen, or of a blur's soft edge */
      float thickness; /* of a box's outline, inwards; 0 fills it */
    };
    struct {
      XpuBitmap bitmap;
      guint32 palette; /* the offset of a mask's colours, unless it has only the one */
    };
  };
} XpuFigure;

/* From back to front. */
typedef enum { XPU_LAYER_AREAS, XPU_LAYER_LINES, XPU_LAYER_CAPTIONS, XPU_N_LAYERS } XpuLayer;

/* The least that Vulkan lets a kernel bind. */
enum { XPU_MAX_SCENE_BYTES = 128 << 20 };

typedef struct {
  int width, height;
  XpuOrientation
      orientation; /* of the frame. Figures are in its stored pixels, but a text's bitmap is upright. */
  guint64 serial;  /* changes when it is emptied */
  GArray *layers[XPU_N_LAYERS];
  GByteArray *bytes;
  gboolean has_overflowed;
} XpuScene;

XpuScene *xpu_scene_new(void);
void xpu_scene_free(XpuScene *scene);
void xpu_scene_reset(XpuScene *scene, int width, int height, XpuOrientation orientation);

/* The pixels of the frame that an area touches. FALSE if there are none. */
gboolean xpu_scene_clip(const XpuScene *scene, double left, double top, double right, double bottom,
                        XpuRect *rect);
/* Room for @size bytes at a multiple of 4, valid until the next call. NULL when the scene overflows. */
void *xpu_scene_add_bytes(XpuScene *scene, guint64 size, guint32 *offset);
/* Works out the bounds, and drops a figure that is outside the frame. */
void xpu_scene_add(XpuScene *scene, XpuLayer layer, XpuFigure figure);
void xpu_scene_add_box(XpuScene *scene, XpuLayer layer, XpuRect rect, float radius, int thickness,
                       XpuColour colour);
/* With round ends, so a line of no length is a dot. */
void xpu_scene_add_line(XpuScene *scene, float x0, float y0, float x1, float y1, float width,
                        XpuColour colour);
