/* Whole pipelines, from videotestsrc to a sink that notes what it gets. */
#pragma once

#include "elements.h"

#define DETECT "xpuinfer model-file=%s/one-box.onnx decoder=yolo"
#define CASCADE                                                                                              \
  "xpuinfer model-file=%s/colours.onnx decoder=classifier inference-region=roi-list graph-file=%s/gain.xpu"
#define FILTER "xpufilter graph-file=%s/gain.xpu params=p,gain=0.9"
#define EVERY_ELEMENT                                                                                        \
  DETECT " ! xputrack min-hits=1 ! " CASCADE " ! xpujson location=/dev/null ! xpuoverlay ! " FILTER

typedef struct {
  GstElement *pipeline;
  GMutex lock;
  GCond changed;
  GArray *times;     /* GstClockTime, of the frames since the last flush */
  GChecksum *pixels; /* of those frames */
} Player;

/* "%s" in @elements is the models' folder. It has an xpuruntime named "runtime". With -1 @frames it goes on.
 */
Player *player_new(const char *elements, int frames);
void player_free(Player *player);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Player, player_free)

/* On the way to READY or NULL, it fails if there were errors, and forgets the frames. */
void player_set_state(Player *player, GstState state);
void player_wait_for_frames(Player *player, guint count);
/* Plays until EOS or an error, and stops. Returns the xpu elements' errors, a line each, or NULL after EOS.
 */
char *player_finish(Player *player);
GstStructure *player_stats(Player *player);
