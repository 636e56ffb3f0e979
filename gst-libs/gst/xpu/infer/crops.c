#include "infer/crops.h"

#include <math.h>

/* Round a turned crop, for the samples that interpolation reads beyond it, chroma's too. */
enum { BORDER = 2 };
/* A longer line is squeezed. */
enum { MOST_PIECES = 32 };
/* That two pieces share at the least, in heights of the line, so that one of them has each symbol well
 * inside.
 */
static const double OVERLAP = 3;

/* Where ArcFace's training put a face's points, in a picture of FACE_SIDE pixels whose first has its centre
 * at 0. */
static const double FACE_SIDE = 112;
static const double FACE[XPU_FACE_POINTS][2] = {
    {38.2946, 51.6963}, {73.5318, 51.5014}, {56.0252, 71.7366}, {41.5493, 92.3655}, {70.7299, 92.2041}};

/* Of a rectangle of the stored frame that has these sides. */
static double upright_aspect(const XpuCanvas *canvas, double width, double height)
{
  double aspect = width * canvas->pixel_aspect / height;
  return canvas->orientation & XPU_SIDEWAYS ? 1 / aspect : aspect;
}

XpuCrop xpu_crop_upright(const XpuCanvas *canvas, const GstVideoRectangle *box)
{
  return (XpuCrop){.box = *box,
                   .from_box = xpu_orientation_to_upright(canvas->orientation, 1, 1),
                   .aspect = upright_aspect(canvas, box->w, box->h)};
}

/* @corners are whole numbers. */
static gboolean clip(const XpuCanvas *canvas, const double corners[4], GstVideoRectangle *box)
{
  int at[4];
  for (int i = 0; i < 4; i++)
    at[i] = (int)fmin(fmax(corners[i], 0), i % 2 ? canvas->height : canvas->width);
  *box = (GstVideoRectangle){at[0], at[1], at[2] - at[0], at[3] - at[1]};
  return box->w > 0 && box->h > 0;
}

/* Sets its box and the way from that. @to_frame takes the crop's unit square to the frame's pixels. */
static gboolean enclose(const XpuCanvas *canvas, const XpuAffine *to_frame, XpuCrop *crop)
{
  double bounds[] = {0, 0, 1, 1};
  xpu_affine_bound(to_frame, bounds);
  if (!clip(canvas,
            (double[]){floor(bounds[0]) - BORDER, floor(bounds[1]) - BORDER, ceil(bounds[2]) + BORDER,
                       ceil(bounds[3]) + BORDER},
            &crop->box))
    return FALSE;
  XpuAffine box_to_frame = xpu_affine_rectangle(crop->box.x, crop->box.y, crop->box.w, crop->box.h);
  XpuAffine from_frame = xpu_affine_invert(to_frame);
  crop->from_box = xpu_affine_join(&box_to_frame, &from_frame);
  return TRUE;
}

static gboolean is_mirrored(XpuOrientation orientation)
{
  XpuAffine turn = xpu_orientation_to_stored(orientation, 1, 1);
  return turn.xx * turn.yy < turn.xy * turn.yx;
}

/* An angle is that in the stored frame, so it has the frame's turn in it already. In a mirrored frame, the
 * decoders keep the direction of a box's longer side. */
static gboolean crop_turned(const XpuCanvas *canvas, const GstVideoRectangle *box, double angle,
                            const XpuCascadeOptions *options, XpuCrop *crop)
{
  double c = cos(angle), s = sin(angle), growth = 1 + 2 * options->margin;
  double width = box->w * growth, height = box->h * growth;
  double aspect = width * hypot(c * canvas->pixel_aspect, s) / (height * hypot(s * canvas->pixel_aspect, c));
  if (options->fit == XPU_ROI_SQUARE) {
    width /= MIN(aspect, 1);
    height *= MAX(aspect, 1);
    aspect = 1;
  }
  if (is_mirrored(canvas->orientation))
    *(box->w >= box->h ? &height : &width) *= -1;
  XpuAffine sides = xpu_affine_rectangle(-width / 2, -height / 2, width, height);
  XpuAffine turn = {c, -s, box->x + box->w / 2.0, s, c, box->y + box->h / 2.0};
  XpuAffine to_frame = xpu_affine_join(&sides, &turn);
  *crop = (XpuCrop){.aspect = aspect, .is_turned = TRUE};
  return enclose(canvas, &to_frame, crop);
}

gboolean xpu_crop_object(const XpuCanvas *canvas, const GstVideoRectangle *box, float angle,
                         const XpuCascadeOptions *options, XpuCrop *crop)
{
  if (angle != 0)
    return crop_turned(canvas, box, angle, options, crop);
  gboolean is_square = options->fit == XPU_ROI_SQUARE;
  double side = MAX(box->w * canvas->pixel_aspect, box->h), growth = 1 + 2 * options->margin;
  double width = MAX(round((is_square ? side / canvas->pixel_aspect : box->w) * growth), 1);
  double height = MAX(round((is_square ? side : box->h) * growth), 1);
  double left = box->x + floor((box->w - width) / 2), top = box->y + floor((box->h - height) / 2);
  GstVideoRectangle inside;
  if (!clip(canvas, (double[]){left, top, left + width, top + height}, &inside))
    return FALSE;
  *crop = xpu_crop_upright(canvas, &inside);
  if (is_square) { /* It stays one at the frame's edge, and is padded. */
    XpuAffine part = xpu_affine_rectangle((inside.x - left) / width, (inside.y - top) / height,
                                          inside.w / width, inside.h / height);
    crop->from_box = xpu_affine_join(&part, &crop->from_box);
    crop->aspect = 1;
  }
  return TRUE;
}

/* The turn, scale and shift that take the points @from nearest to those of FACE, by least squares. */
static XpuAffine fit_to_face(double from[XPU_FACE_POINTS][2])
{
  double mean[2] = {0}, face_mean[2] = {0}, spread = 0, along = 0, across = 0;
  for (int i = 0; i < XPU_FACE_POINTS; i++)
    for (int axis = 0; axis < 2; axis++) {
      mean[axis] += from[i][axis] / XPU_FACE_POINTS;
      face_mean[axis] += FACE[i][axis] / XPU_FACE_POINTS;
    }
  for (int i = 0; i < XPU_FACE_POINTS; i++) {
    double x = from[i][0] - mean[0], y = from[i][1] - mean[1];
    double u = FACE[i][0] - face_mean[0], v = FACE[i][1] - face_mean[1];
    spread += x * x + y * y;
    along += x * u + y * v;
    across += x * v - y * u;
  }
  double c = along / spread, s = across / spread;
  return (XpuAffine){c, -s, face_mean[0] - c * mean[0] + s * mean[1],
                     s, c,  face_mean[1] - s * mean[0] - c * mean[1]};
}

/* The code that such models were trained with takes a keypoint for the number of a pixel, and not for a place
 * from the frame's corner. The same half pixel here gives the same crop. */
gboolean xpu_crop_face(const XpuCanvas *canvas, const XpuKeypoint *points, double margin, double input_aspect,
                       XpuCrop *crop)
{
  static const double LEAST_SCALE = 1e-4, MOST_SCALE = 1e3;
  XpuAffine turn =
      xpu_orientation_to_upright(canvas->orientation, canvas->width * canvas->pixel_aspect, canvas->height);
  XpuAffine to_upright = xpu_affine_join(&(XpuAffine){.xx = canvas->pixel_aspect, .yy = 1}, &turn);
  double upright[XPU_FACE_POINTS][2];
  for (int i = 0; i < XPU_FACE_POINTS; i++) {
    upright[i][0] = points[i].x;
    upright[i][1] = points[i].y;
    xpu_affine_apply(&to_upright, upright[i]);
  }
  XpuAffine to_face = fit_to_face(upright);
  double scale = hypot(to_face.xx, to_face.yx);
  if (!(scale > LEAST_SCALE && scale < MOST_SCALE)) /* as when all the points are one */
    return FALSE;
  /* An input that is not square has the face's height, and more or less at both sides. */
  double height = FACE_SIDE * (1 + 2 * margin), width = height * input_aspect;
  XpuAffine in_face =
      xpu_affine_rectangle((FACE_SIDE - width) / 2 - 0.5, (FACE_SIDE - height) / 2 - 0.5, width, height);
  XpuAffine from_face = xpu_affine_invert(&to_face), to_stored = xpu_affine_invert(&to_upright);
  XpuAffine in_upright = xpu_affine_join(&in_face, &from_face);
  in_upright.x0 += 0.5;
  in_upright.y0 += 0.5;
  XpuAffine to_frame = xpu_affine_join(&in_upright, &to_stored);
  *crop = (XpuCrop){.aspect = input_aspect, .is_face = TRUE};
  return enclose(canvas, &to_frame, crop);
}

XpuPieces xpu_crop_cut(const XpuCrop *crop, const XpuDecoding *decoding)
{
  const XpuInferenceSetup *setup = &decoding->description->setup;
  XpuResize resize = crop->is_face ? XPU_RESIZE_STRETCH : setup->preprocessing.resize;
  double room = (double)setup->width, height = (double)setup->height, length = round(height * crop->aspect);
  gboolean keeps_all = resize == XPU_RESIZE_LETTERBOX || resize == XPU_RESIZE_LETTERBOX_TOP_LEFT;
  gboolean may_cut = xpu_decoding_kind(decoding)->join_pieces && !decoding->description->inputs.n_states;
  if (!may_cut || !keeps_all || length <= room)
    return (XpuPieces){.count = 1, .first = xpu_placement_fit(resize, &setup->shape, crop->aspect)};
  /* Pieces are whole steps apart, so that they agree on where each symbol is. */
  double step = room / (double)decoding->description->head.n_candidates;
  double longest_stride = MAX(floor((room - MIN(OVERLAP * height, room / 2)) / step), 1);
  length = MIN(length, room + floor((MOST_PIECES - 1) * longest_stride * step));
  double excess = (length - room) / step, n_more = ceil(excess / longest_stride),
         stride = ceil(excess / n_more);
  return (XpuPieces){.count = (guint)n_more + 1,
                     .stride = (guint)stride,
                     .first = xpu_affine_rectangle(0, 0, length, height),
                     .shift = stride * step};
}

XpuPlacement xpu_crop_place(const XpuCrop *crop, const XpuPieces *pieces, guint index,
                            const XpuInferenceSetup *setup, XpuEdges *edges)
{
  XpuPlacement own = pieces->first;
  float corners[4] = {0};
  own.x0 -= index * pieces->shift;
  if (crop->is_turned)
    xpu_placement_picture(&own, setup->width, setup->height, corners);
  edges->blends = crop->is_face;
  edges->shown = (GstVideoRectangle){(int)corners[0], (int)corners[1], (int)(corners[2] - corners[0]),
                                     (int)(corners[3] - corners[1])};
  return xpu_affine_join(&crop->from_box, &own);
}
