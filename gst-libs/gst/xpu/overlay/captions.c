#include "overlay/captions.h"

#include "overlay/colours.h"

#include <math.h>

#define NEUTRAL XPU_RGBA(18, 20, 26, 215)

/* Each is a bitmap of its own, so that a confidence that changes with every frame renders nothing new. */
enum { LABEL, TRACK, CONFIDENCE, N_WORDS };

typedef struct {
  XpuBitmap words[N_WORDS];
  int width;
  XpuColour colour;
} Plate;

static int side_margin(int height)
{
  return (height + 2) / 4;
}

static XpuSize upright_size(const XpuScene *scene)
{
  return xpu_orientation_turn_size(scene->orientation, scene->width, scene->height);
}

static XpuRect turn(XpuAffine how, XpuRect rect)
{
  double box[] = {rect.left, rect.top, rect.right, rect.bottom};
  xpu_affine_bound(&how, box);
  return (XpuRect){(int)box[0], (int)box[1], (int)box[2], (int)box[3]};
}

/* It has no width if it says nothing. */
static Plate make_plate(const XpuCaptions *captions, const XpuCaption *line, int height)
{
  char words[N_WORDS][24] = {0};
  if (line->is_tracked)
    g_snprintf(words[TRACK], sizeof words[TRACK], "#%" G_GUINT64_FORMAT, line->track);
  if (line->has_count)
    g_snprintf(words[TRACK], sizeof words[TRACK], "%" G_GUINT64_FORMAT, line->count);
  if (line->confidence >= 0 && line->confidence <= 1)
    g_snprintf(words[CONFIDENCE], sizeof words[CONFIDENCE], "%ld%%", lroundf(line->confidence * 100));
  const char *strings[] = {line->text ? line->text : g_quark_to_string(line->label), words[TRACK],
                           words[CONFIDENCE]};

  /* The label comes last, as it is the one that is shortened. */
  Plate plate = {.colour = line->colour ? line->colour : NEUTRAL};
  int margin = side_margin(height), whole = upright_size(captions->scene).width - 2 * margin, used = 0;
  for (int i = N_WORDS - 1; i >= 0; i--) {
    if (!strings[i] || !*strings[i])
      continue;
    XpuBitmap *word = &plate.words[i];
    *word = xpu_text_add(captions->text, captions->scene, strings[i], whole);
    if ((int)word->width > whole - used)
      *word = xpu_text_add(captions->text, captions->scene, strings[i], whole - used);
    used += word->width ? (int)word->width + margin : 0;
  }
  plate.width = used ? used + margin : 0;
  return plate;
}

static gboolean is_free(const XpuCaptions *captions, XpuRect rect)
{
  for (const XpuRect *other = captions->placed; other < captions->placed + captions->n_placed; other++)
    if (rect.left < other->right && other->left < rect.right && rect.top < other->bottom &&
        other->top < rect.bottom)
      return FALSE;
  return TRUE;
}

static XpuRect move_inside(const XpuScene *scene, int x, int y, int width, int height)
{
  XpuSize room = upright_size(scene);
  x = MAX(MIN(x, room.width - width), 0);
  y = MAX(MIN(y, room.height - height), 0);
  return (XpuRect){x, y, x + width, y + height};
}

/* On top of the box, or else inside its top, under it, or inside its bottom. A plate may @overlap the
 * outline, and another's margin. */
static XpuRect place(const XpuCaptions *captions, const XpuRect *stored, int width, int height, int overlap)
{
  const XpuScene *scene = captions->scene;
  XpuRect box = turn(xpu_orientation_to_upright(scene->orientation, scene->width, scene->height), *stored);
  const int tops[] = {box.top - height + overlap, box.top, box.bottom - overlap, box.bottom - height};
  const int *first = tops[0] < 0 ? tops + 1 : tops;
  for (const int *top = first; top < tops + G_N_ELEMENTS(tops); top++) {
    XpuRect rect = move_inside(scene, box.left, *top, width, height);
    if (is_free(captions, (XpuRect){rect.left, rect.top + overlap, rect.right, rect.bottom - overlap}))
      return rect;
  }
  return move_inside(scene, box.left, *first, width, height);
}

static void add_plate(XpuScene *scene, const Plate *plate, int x, int y, int height)
{
  XpuAffine to_stored = xpu_orientation_to_stored(scene->orientation, scene->width, scene->height);
  xpu_scene_add_box(scene, XPU_LAYER_CAPTIONS, turn(to_stored, (XpuRect){x, y, x + plate->width, y + height}),
                    (float)height / 7, 0, plate->colour);
  for (int i = 0; i < N_WORDS; i++) {
    const XpuBitmap *word = &plate->words[i];
    if (!word->width)
      continue;
    x += side_margin(height);
    XpuColour ink = xpu_colour_with_alpha(xpu_colour_of_text(plate->colour), i == CONFIDENCE ? 205 : 255);
    XpuRect rect = turn(to_stored, (XpuRect){x, y, x + (int)word->width, y + height});
    xpu_scene_add(scene, XPU_LAYER_CAPTIONS,
                  (XpuFigure){.kind = XPU_FIGURE_TEXT,
                              ink,
                              (float)rect.left,
                              (float)rect.top,
                              (float)rect.right,
                              (float)rect.bottom,
                              .bitmap = *word});
    x += (int)word->width;
  }
}

void xpu_captions_add(XpuCaptions *captions, const XpuCaption *lines, guint count, const XpuRect *box)
{
  g_assert(count <= XPU_MAX_CAPTIONS);
  captions->lacks_text |= count && !captions->text;
  if (!count || !captions->text)
    return;
  int height = xpu_text_set_font(captions->text, captions->font, captions->pixels), width = 0, n_plates = 0;
  Plate plates[XPU_MAX_CAPTIONS];
  for (guint i = 0; i < count; i++) {
    plates[n_plates] = make_plate(captions, &lines[i], height);
    width = MAX(width, plates[n_plates].width);
    n_plates += plates[n_plates].width > 0;
  }
  if (!n_plates)
    return;
  int gap = box ? 0 : (height + 6) / 12, step = height + gap;
  XpuRect rect = box ? place(captions, box, width, n_plates * step, (height + 5) / 10)
                     : move_inside(captions->scene, height / 2, height / 2, width, n_plates * step - gap);
  if (captions->n_placed < XPU_MAX_AVOIDED)
    captions->placed[captions->n_placed++] = rect;
  for (int i = 0; i < n_plates; i++)
    add_plate(captions->scene, &plates[i], rect.left, rect.top + i * step, height);
}
