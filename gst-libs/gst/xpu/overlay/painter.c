/* A scene travels in one buffer and one copy: its bitmaps, its figures, and the table of tiles. Nothing in it
 * outlives its frame, so frames that overlap share no memory. */
#include "overlay/painter.h"

#include "base/error.h"
#include "base/glsl.h"
#include "base/numbers.h"
#include "frames/upright.h"
#include "overlay/overlay-glsl.h"
#include "overlay/tiles.h"

/* A blur keeps this many colours across and down, whatever the object's size. */
enum { CELLS = 4, CELL_BYTES = 4 * sizeof(float) };
/* Buffers start large enough for most streams, and double. */
enum { FIRST_SCENE_BYTES = 1 << 20, FIRST_CELL_BYTES = 1 << 17 };

typedef struct {
  XpuBuffer *staged, *scene, *cells;
} Slot;

struct XpuPainter {
  XpuDevice *device;
  XpuVariants *paint, *average;
  GArray *figures, *tiles;
  guint n_slots;
  Slot slots[];
};

typedef struct {
  const XpuFrame *input, *output;
  gboolean blurs;
  XpuView scene, cells;
  guint32 first_figure, first_tile; /* in words */
  guint32 n_figures, n_rows;        /* of workgroups that average cells */
  XpuOrientation orientation;
} Painting;

XpuPainter *xpu_painter_new(XpuDevice *device, guint n_slots)
{
  XpuPainter *painter = g_malloc0(sizeof *painter + n_slots * sizeof(Slot));
  *painter = (XpuPainter){xpu_device_ref(device),
                          xpu_variants_new(device, "overlay", FALSE),
                          xpu_variants_new(device, "overlay cells", FALSE),
                          g_array_new(FALSE, FALSE, sizeof(XpuFigure)),
                          g_array_new(FALSE, FALSE, sizeof(guint32)),
                          n_slots};
  return painter;
}

void xpu_painter_free(XpuPainter *painter)
{
  if (!painter)
    return;
  for (guint i = 0; i < painter->n_slots; i++) {
    xpu_buffer_unref(painter->slots[i].staged);
    xpu_buffer_unref(painter->slots[i].scene);
    xpu_buffer_unref(painter->slots[i].cells);
  }
  g_array_unref(painter->figures);
  g_array_unref(painter->tiles);
  xpu_variants_free(painter->paint);
  xpu_variants_free(painter->average);
  xpu_device_unref(painter->device);
  g_free(painter);
}

static void declare_scene(XpuAssembly *assembly, const Painting *painting)
{
  if (assembly->source)
    xpu_glsl_define_all(assembly->source, (XpuGlslDefine[]){{"TILE", XPU_OVERLAY_TILE},
                                                            {"CELLS", CELLS},
                                                            {"BOX", XPU_FIGURE_BOX},
                                                            {"LINE", XPU_FIGURE_LINE},
                                                            {"TEXT", XPU_FIGURE_TEXT},
                                                            {0}});
  xpu_assembly_array(assembly, "uvec4", "figures", painting->scene, XPU_READS);
  xpu_assembly_words(assembly, "uint", "first_figure", "", &painting->first_figure, 1);
  xpu_assembly_read_frame(assembly, "frame", painting->input);
  xpu_assembly_print(assembly, "%s", FIGURES_GLSL);
}

static void assemble_average(XpuAssembly *assembly, gconstpointer data)
{
  const Painting *painting = data;
  declare_scene(assembly, painting);
  xpu_assembly_array(assembly, "vec4", "cells", painting->cells, XPU_WRITES);
  xpu_assembly_words(assembly, "uint", "n_figures", "", &painting->n_figures, 1);
  xpu_assembly_print(assembly, "%s", CELLS_GLSL);
  assembly->launch.grid[0] = CELLS * CELLS;
  assembly->launch.grid[1] = painting->n_rows;
  assembly->launch.grid[2] = 1;
}

static void assemble_paint(XpuAssembly *assembly, gconstpointer data)
{
  const Painting *painting = data;
  const GstVideoRectangle *from = &painting->input->visible, *to = &painting->output->visible;
  gboolean scales = from->w != to->w || from->h != to->h; /* when a crop is not the output's size */
  xpu_assembly_key(assembly, painting->blurs);
  xpu_assembly_key(assembly, scales);
  xpu_assembly_print(assembly, "#define BLURS %d\n#define SCALES %d\n", painting->blurs, scales);
  declare_scene(assembly, painting);
  xpu_assembly_array(assembly, "uint", "scene", painting->scene, XPU_READS);
  if (painting->blurs)
    xpu_assembly_array(assembly, "vec4", "cells", painting->cells, XPU_READS);
  xpu_assembly_words(assembly, "uint", "first_tile", "", &painting->first_tile, 1);
  xpu_assembly_floats(assembly, "scale",
                      (float[]){(float)from->w / (float)to->w, (float)from->h / (float)to->h}, 2);
  xpu_assembly_words(assembly, "uint", "orientation", "", &painting->orientation, 1);
  xpu_assembly_orientation(assembly);
  xpu_assembly_print(assembly, "%s", PAINT_GLSL);
  xpu_assembly_store_frame(assembly, painting->output);
}

/* With no @graph it only compiles. */
static gboolean add_kernels(const XpuPainter *painter, const Painting *painting, XpuGraph *graph,
                            GError **error)
{
  XpuFrame input = *painting->input, output = *painting->output;
  xpu_frame_match_light(&input, &output);
  Painting matched = *painting;
  matched.input = &input;
  matched.output = &output;
  XpuAssembly average, paint;
  if ((painting->blurs && !xpu_assemble(painter->average, assemble_average, &matched, &average, error)) ||
      !xpu_assemble(painter->paint, assemble_paint, &matched, &paint, error))
    return FALSE;
  if (graph && painting->blurs)
    xpu_graph_add_kernel(graph, &average.launch);
  if (graph)
    xpu_graph_add_kernel(graph, &paint.launch);
  return TRUE;
}

gboolean xpu_painter_prepare(XpuPainter *painter, const XpuFrame *input, const XpuFrame *output,
                             gboolean blurs, GError **error)
{
  return add_kernels(painter, &(Painting){input, output, blurs}, NULL, error);
}

static gboolean reserve(const XpuPainter *painter, XpuBuffer **buffer, gint64 size, gint64 room,
                        XpuPlace place, GError **error)
{
  while (room < size)
    room *= 2;
  return xpu_buffer_reserve(buffer, painter->device, room, place, error);
}

static void put(const XpuBuffer *buffer, gint64 offset, const void *bytes, gint64 size)
{
  if (size)
    memcpy((char *)buffer->data + offset, bytes, size);
}

static gboolean send_scene(const XpuPainter *painter, Slot *slot, const XpuScene *scene, Painting *painting,
                           XpuGraph *graph, GError **error)
{
  gint64 figures = xpu_round_up(scene->bytes->len, 16);
  gint64 tiles = figures + painter->figures->len * (gint64)sizeof(XpuFigure);
  if (scene->has_overflowed || !xpu_tiles_sort(painter->tiles, painter->figures, scene->width, scene->height,
                                               (XPU_MAX_SCENE_BYTES - tiles) / 4))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "the masks, labels and boxes of one frame need more than %d MiB. Keep fewer objects",
                    XPU_MAX_SCENE_BYTES >> 20);
  gint64 end = tiles + painter->tiles->len * (gint64)sizeof(guint32), size = xpu_round_up(end, 16);
  if (!reserve(painter, &slot->staged, size, FIRST_SCENE_BYTES, XPU_PLACE_HOST, error) ||
      !reserve(painter, &slot->scene, size, FIRST_SCENE_BYTES, XPU_PLACE_DEVICE, error))
    return FALSE;
  put(slot->staged, 0, scene->bytes->data, scene->bytes->len);
  put(slot->staged, figures, painter->figures->data, tiles - figures);
  put(slot->staged, tiles, painter->tiles->data, end - tiles);
  painting->scene = (XpuView){slot->scene, 0, size};
  painting->first_figure = figures / 4;
  painting->first_tile = tiles / 4;
  xpu_graph_add_copy(graph, painting->scene, (XpuView){slot->staged, 0, size});
  return TRUE;
}

gboolean xpu_painter_add(XpuPainter *painter, guint slot, const XpuScene *scene, XpuFrameAccess *input,
                         const XpuFrame *output, XpuGraph *graph, GError **error)
{
  Slot *memory = &painter->slots[slot];
  GArray *figures = g_array_set_size(painter->figures, 0);
  for (int i = 0; i < XPU_N_LAYERS; i++)
    g_array_append_vals(figures, scene->layers[i]->data, scene->layers[i]->len);
  guint most_rows = xpu_device_info(painter->device)->limits.max_workgroups;
  Painting painting = {&input->frame,
                       output,
                       figures->len && g_array_index(figures, XpuFigure, 0).kind == XPU_FIGURE_BLUR,
                       .n_figures = figures->len,
                       .n_rows = MIN(figures->len, most_rows),
                       .orientation = scene->orientation};
  if (painting.blurs) {
    gint64 size = (gint64)figures->len * CELLS * CELLS * CELL_BYTES;
    if (!reserve(painter, &memory->cells, size, FIRST_CELL_BYTES, XPU_PLACE_DEVICE, error))
      return FALSE;
    painting.cells = (XpuView){memory->cells, 0, size};
  }
  /* Even without a blur, each word of the input is read once for every sample in it. */
  return send_scene(painter, memory, scene, &painting, graph, error) &&
         xpu_frame_access_upload(input, graph, error) && add_kernels(painter, &painting, graph, error);
}
