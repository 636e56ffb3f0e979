#include "decoders/proof.h"

#include "base/error.h"
#include "base/log.h"
#include "decoders/row-forms.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DECODER)

/* As in kernels/select.glsl. */
enum {
  SIGN_NO_LOGARITHM = 1 << 0,
  SIGN_BEYOND_OUTPUT = 1 << 1,
  SIGN_NO_SUCH_CLASS = 1 << 2,
  SIGN_STRAY_ANGLE = 1 << 3,
  SIGN_LIKE_PIXELS = 1 << 4,
  SIGN_NO_FRACTION = 1 << 5,
  SIGN_OFFSET = 1 << 6,
  SIGN_SPANS_INPUT = 1 << 7,
  SIGN_LONE_SCORE = 1 << 8,
  SIGN_CLASS_NUMBER = 1 << 9,
  /* Of the two fields after the box. An object has exactly 1 there, or some row has no whole number. */
  SIGN_ONE_FIRST = 1 << 10,
  SIGN_GRADED_FIRST = 1 << 11,
  SIGN_ONE_SECOND = 1 << 12,
  SIGN_GRADED_SECOND = 1 << 13,
  SIGN_OTHER_SECOND = 1 << 14, /* a whole number other than 1 */
  SIGN_NO_CORNERS = 1 << 15,
};

static const struct {
  guint32 sign;
  const char *finding;
} FAULTS[] = {
    {SIGN_BEYOND_OUTPUT, "it reads beyond the end of an output"},
    {SIGN_NO_LOGARITHM, "the boxes are too large to be logarithms and offsets from their cells"},
    {SIGN_CLASS_NUMBER, "an object has exactly 0 for the only class, which is no score but a class's number"},
    {SIGN_NO_SUCH_CLASS, "a class_index is not below the number in #pragma xpu classes"},
    {SIGN_STRAY_ANGLE, "it sets an angle, and lacks #pragma xpu oriented 1"},
};

static gboolean refute(const XpuDecoding *decoding, const char *finding, GError **error)
{
  const XpuDescription *description = decoding->description;
  const XpuHead *head = &description->head;
  if (head->file)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: does not fit %s: %s", head->file, head->model, finding);
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "%s: decoder=%s", head->model, description->setup.decoder->name);
  if (head->reading)
    g_string_append_printf(text, ", which takes a row for %s,", head->reading);
  g_string_append_printf(text, " reads it wrongly: %s.", finding);
  if (head->alternatives)
    g_string_append_printf(text, " %s", head->alternatives);
  return xpu_fail(error, XPU_ERROR_INVALID,
                  "%s decoder-file reads any other head, and decoder=none gives the tensors.", text->str);
}

/* Most of the candidates settle it, so that one small box in a corner does not pass for fractions. Those that
 * are not confident may be wild, so a few large ones do not pass for pixels. */
static gboolean weigh_units(XpuDecoding *decoding, const XpuResultHeader *header, GError **error)
{
  enum { FEW = 8 };
  const XpuHead *head = &decoding->description->head;
  if (!decoding->units && header->n_large + header->n_small && header->n_confident) {
    gboolean is_pixels = header->signs & SIGN_LIKE_PIXELS || header->n_large >= MAX(header->n_small / FEW, 1);
    decoding->units = is_pixels ? XPU_UNITS_PIXELS : XPU_UNITS_FRACTIONS;
    GST_INFO("%s gives its boxes in %s: %u of its first are too large for fractions, and %u are not",
             head->model, is_pixels ? "pixels" : "fractions", header->n_large, header->n_small);
  }
  if (decoding->units != XPU_UNITS_FRACTIONS)
    return TRUE;
  /* The device needs pixels for these, and has used the boxes before the host sees them. */
  if (head->mask_side || head->is_oriented)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "%s: its boxes look like fractions of the input, but its graph does not show that. Give "
                    "xpu-box-units=fractions or xpu-box-units=pixels in a .modelinfo file.",
                    head->model);
  return !(header->signs & SIGN_NO_FRACTION) ||
         xpu_fail(
             error, XPU_ERROR_INVALID,
             "%s: its first boxes looked like fractions of the input, but a later one is too large for that. "
             "Give xpu-box-units=pixels or xpu-box-units=fractions in a .modelinfo file.",
             head->model);
}

/* Of rows that were taken for offsets from their cells. */
static gboolean are_fractions(const XpuResultHeader *header)
{
  gboolean has_lost_object = header->signs & SIGN_LONE_SCORE && !header->n_confident;
  return !(header->signs & SIGN_OFFSET) && (header->signs & SIGN_SPANS_INPUT || has_lost_object);
}

/* The numbers fit the @other order as well as the one that was taken. */
static gboolean doubt(const XpuDecoding *decoding, XpuRowOrder other, const char *finding, GError **error)
{
  const XpuHead *head = &decoding->description->head;
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "%s: its rows can be read in more than one way: %s. %s", head->model, finding,
                  head->seen);
  gboolean is_yolox = g_str_equal(decoding->description->setup.decoder->name, "yolox");
  if (is_yolox)
    g_string_append(text, " Set decoder=yolox for offsets from cells and logarithms of sizes.");
  const char *opening = " In a .modelinfo file, give";
  for (XpuRowOrder order = 1; order < XPU_N_ROW_ORDERS; order++) {
    const char *meaning = XPU_ROW_FORMS[order].meaning;
    if (order == other || (!is_yolox && g_str_equal(meaning, head->reading))) {
      g_string_append_printf(text, "%s xpu-rows=%s for %s", opening, XPU_ROW_ORDER_NAMES[order], meaning);
      opening = ";";
    }
  }
  return xpu_fail(error, XPU_ERROR_INVALID, "%s.", text->str);
}

/* A trained score is neither 0 nor 1 in most rows, and most centres are beyond their boxes' sizes. */
static gboolean weigh_order(const XpuDecoding *decoding, guint32 signs, GError **error)
{
  if (signs & SIGN_ONE_FIRST && !(signs & (SIGN_GRADED_FIRST | SIGN_OFFSET)))
    return doubt(
        decoding, XPU_ROWS_OBJECTNESS,
        "an object has exactly 1 after its box, as YOLOv6 has in every row, and no box rules that out",
        error);
  if (signs & SIGN_ONE_SECOND && !(signs & (SIGN_GRADED_SECOND | SIGN_OFFSET)) &&
      (signs & SIGN_OTHER_SECOND || !(signs & SIGN_NO_CORNERS)))
    return doubt(decoding, XPU_ROWS_BEST_CLASS,
                 "every row ends in a whole number, and an object's 1 there may be its class or a score",
                 error);
  return TRUE;
}

gboolean xpu_proof_weigh(XpuDecoding *decoding, const XpuResultHeader *header, GError **error)
{
  /* Such a frame counts as not inferred, and its other numbers may mean as little. A user's own code is at
   * fault for its own signs all the same. */
  if (header->is_not_finite && !(decoding->description->head.file && header->signs))
    return TRUE;
  for (guint i = 0; i < G_N_ELEMENTS(FAULTS); i++)
    if (header->signs & FAULTS[i].sign)
      return refute(decoding, FAULTS[i].finding, error);
  if (are_fractions(header))
    return refute(decoding, "the boxes are fractions of the input, and no offsets from their cells", error);
  if (header->wild_score) {
    guint32 bits = header->wild_score >> 1 | header->wild_score << 31;
    float score;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    memcpy(&score, &bits, sizeof score);
    g_autofree char *finding = g_strdup_printf("a score is %s, which is outside 0 to 1",
                                               g_ascii_formatd(digits, sizeof digits, "%.4g", score));
    return refute(decoding, finding, error);
  }
  return weigh_order(decoding, header->signs, error) &&
         (decoding->description->head.units || weigh_units(decoding, header, error));
}
