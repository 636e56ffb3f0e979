#include "gate/gate.h"

#include "base/clock.h"

#include <math.h>

/* Judging a frame means waiting for the device, which would keep the frames of a busy scene from overlapping.
 */
static const guint64 OPEN_TIME = XPU_SECOND / 10;
static const guint64 REFRESH_TIME = 3 * XPU_SECOND;
/* In levels of 255, for a thumbnail's pixel. Cameras have more noise in colour than in brightness. */
static const float LEAST_BRIGHTNESS_CHANGE = 8, LEAST_COLOUR_CHANGE = 16;
/* Beyond this, a light has been switched, and may show what was hidden. */
static const double MOST_GAIN = 1.25;

static float brightness(const guint8 *pixel)
{
  return 0.299F * (float)pixel[0] + 0.587F * (float)pixel[1] + 0.114F * (float)pixel[2];
}

/* The median of the pixels' own, so that an object does not pass for a change of exposure. */
static float find_gain(const XpuThumbnail *before, const XpuThumbnail *after)
{
  enum { STEPS = 256, DARKEST = 16, BRIGHTEST = 245 };
  guint counts[2 * STEPS + 1] = {0}, total = 0, step = 0;
  for (guint i = 0; i < after->count; i++) {
    float old = brightness(before->pixels[i]);
    if (old < DARKEST || old > BRIGHTEST)
      continue;
    counts[MIN((guint)(brightness(after->pixels[i]) / old * STEPS + 0.5F), 2 * STEPS)]++;
    total++;
  }
  for (guint below = 0; 2 * (below + counts[step]) < total; step++)
    below += counts[step];
  double gain = (double)step / STEPS;
  return 4 * total > after->count && gain <= MOST_GAIN && gain >= 1 / MOST_GAIN ? (float)gain : 1;
}

static gboolean differs(const guint8 *before, const guint8 *after, float gain)
{
  guint8 expected[3];
  gboolean has_other_colour = FALSE;
  for (int i = 0; i < 3; i++) {
    /* One that was clipped may have been any amount brighter. */
    float level = before[i] == 255 ? MAX(255 * gain, (float)after[i]) : (float)before[i] * gain;
    expected[i] = (guint8)MIN(level + 0.5F, 255);
    has_other_colour |= fabsf((float)(after[i] - expected[i])) > LEAST_COLOUR_CHANGE;
  }
  return has_other_colour || fabsf(brightness(after) - brightness(expected)) > LEAST_BRIGHTNESS_CHANGE;
}

double xpu_thumbnail_change(const XpuThumbnail *before, const XpuThumbnail *after)
{
  if (before->count != after->count)
    return 1;
  float gain = find_gain(before, after);
  guint changed = 0;
  for (guint i = 0; i < after->count; i++)
    changed += differs(before->pixels[i], after->pixels[i], gain);
  return (double)changed / after->count;
}

gboolean xpu_gate_is_open(const XpuGate *gate, guint64 time)
{
  return gate->reference.count && !gate->is_closed && time > gate->time && time - gate->time < OPEN_TIME;
}

/* Frames are compared with one that the model saw, and not each with the last, so a slow walk adds up. The
 * gate closes only on a frame that the model sees, since something may have come and gone while it was open.
 */
XpuGateVerdict xpu_gate_judge(XpuGate *gate, guint64 time, const XpuThumbnail *picture, double threshold)
{
  gate->change = xpu_thumbnail_change(&gate->reference, picture);
  gboolean is_still = gate->change < threshold;
  if (is_still && gate->is_closed && time >= gate->time && time - gate->time < REFRESH_TIME)
    return XPU_GATE_STILL;
  gate->reference = *picture;
  gate->time = time;
  gate->is_closed = is_still;
  return is_still ? XPU_GATE_REFRESH : XPU_GATE_CHANGED;
}

void xpu_gate_reset(XpuGate *gate)
{
  gate->reference.count = 0;
  gate->is_closed = FALSE;
}
