/* The families of model: how each is recognised, what it was trained on, and how its output is read. */
#pragma once

#include "base/orientation.h"
#include "decoders/provenance.h"
#include "model/output-analysis.h"
#include "model/preprocessing.h"

typedef enum { XPU_BOX_AUTO, XPU_BOX_XYXY, XPU_BOX_YXYX, XPU_BOX_CXCYWH } XpuBoxFormat;
typedef enum { XPU_UNITS_AUTO, XPU_UNITS_PIXELS, XPU_UNITS_FRACTIONS } XpuBoxUnits;
typedef enum {
  XPU_ACTIVATION_AUTO,
  XPU_ACTIVATION_NONE,
  XPU_ACTIVATION_SIGMOID,
  XPU_ACTIVATION_SOFTMAX,
} XpuActivation;

/* The order of the fields in a YOLO's row: see row-forms.c. */
typedef enum {
  XPU_ROWS_AUTO,
  XPU_ROWS_SCORES,
  XPU_ROWS_OBJECTNESS,
  XPU_ROWS_LANDMARKS,
  XPU_ROWS_BEST_CLASS,
  XPU_ROWS_NUMBERED,
  XPU_ROWS_ORIENTED,
  XPU_ROWS_ORIENTED_BEST_CLASS,
  XPU_N_ROW_ORDERS
} XpuRowOrder;
/* NULL-terminated. */
extern const char *const XPU_ROW_ORDER_NAMES[];

/* By how much rounding may take a score beyond 0 to 1, as in a quantised model. */
#define XPU_SCORE_SLACK 0.0625

/* What a graph does not always show, and a .modelinfo file can say. The zero value says nothing. */
typedef struct {
  XpuBoxFormat box_format;
  XpuBoxUnits box_units;
  XpuActivation activation; /* that the scores still need */
  gint64 keypoints[2];      /* how many, and the numbers in each */
  XpuRowOrder rows;
} XpuHints;

/* What a decoder is shown of a model. */
typedef struct {
  const XpuNetwork *network;
  const XpuNetworkOutput *outputs;
  guint n_outputs;       /* without those at the end that are state, or only tell of shapes */
  gint64 width, height;  /* of the input */
  gboolean is_told_size; /* through another input */
  const GArray *labels;  /* empty when there are none */
  XpuHints hints;
  const char *decoder_file; /* or NULL */
  gboolean sees_aligned_faces;

  /* Set by xpu_decoder_choose(): */
  XpuTracer *tracer;
  gboolean chosen; /* by the user, so a likely reading is enough */
} XpuModelView;

enum { XPU_MAX_SOURCES = 15 };

/* How it reads one. */
typedef struct {
  XpuPreprocessing preprocessing; /* the decoder's, unless it changes them */
  guint sources[XPU_MAX_SOURCES]; /* the outputs behind its GLSL's read_0() and so on */
  guint n_sources;                /* 1 at first, for the first output */
  guint
      n_keypoint_sources; /* the last of those, which are left out of the kernel that reads the candidates */
  gint64 n_candidates;
  guint n_classes; /* 0 when the model does not show it */
  gboolean needs_softmax;
  gboolean suppresses;    /* overlapping boxes of one class */
  guint n_keypoints;      /* of each object; its GLSL then defines read_keypoint() */
  guint mask_side;        /* the most that an object's mask has, a multiple of 32; see mask.glsl */
  gboolean is_foreground; /* its one class is region 1, and region 0 is the rest */
  gboolean is_oriented;   /* Its boxes have an angle. */
  gboolean finds_lines;   /* Its objects are lines of text. */
  const char *label;      /* of its one class, unless the user names that; or NULL */
  XpuSize map;            /* of its output, if the host reads that as a grid over the input */
  XpuBoxUnits
      units;        /* Its GLSL gives pixels, unless these are automatic: then the first boxes settle them. */
  const char *glsl; /* the decoder's, unless it changes it */
  GString *defines; /* for that */
  gboolean is_far_fetched; /* It reads the model when it is chosen, but is no candidate to offer. */

  /* For messages. Each is static or interned, and may be NULL. */
  const char *model, *file; /* the names of the model and of a decoder-file */
  const char *reading;      /* what it takes a row for */
  const char *seen;         /* a sentence on what the graph shows */
  const char *advice;       /* when it does not recognise a model that is nearly its own */
  const char *choices;      /* when it could read the model in several ways: the setting for each */
  const char *alternatives; /* what to set if the model's numbers prove it wrong */
  const char *assumption;   /* for a warning, after the model's name: what was guessed, and how to set it */
} XpuHead;

/* What a decoder's results are: their size, their kernels, and how they are read. See decoding.h. */
typedef struct XpuResultKind XpuResultKind;
extern const XpuResultKind XPU_RESULTS_OBJECTS, XPU_RESULTS_CLASSES, XPU_RESULTS_REGIONS, XPU_RESULTS_TENSORS;

typedef struct {
  const char *name, *description;
  const char *expects; /* completes "needs ..." */
  XpuPreprocessing preprocessing;
  XpuSize usual_size; /* for an input whose size is open; or zeros */
  const XpuResultKind *results;
  gboolean (*recognise)(const XpuModelView *model, XpuHead *head);
  /* Defines read_candidate() for kernels/candidates.glsl, or read_region() for kernels/regions.glsl. With a
   * kind of results of its own, it is the whole kernel. NULL for those that are never offered to the user. */
  const char *glsl;
} XpuDecoder;

extern const XpuDecoder XPU_DECODER_NONE, XPU_DECODER_YOLO, XPU_DECODER_YOLOX, XPU_DECODER_CLASSIFIER,
    XPU_DECODER_DETR, XPU_DECODER_BOXES, XPU_DECODER_YUNET, XPU_DECODER_SEGMENTATION, XPU_DECODER_SCRFD,
    XPU_DECODER_FILE, XPU_DECODER_TEXT_BOXES, XPU_DECODER_TEXT, XPU_DECODER_EMBEDDING, XPU_DECODER_DEPTH;
/* NULL-terminated, in the order of the decoder property's values. */
extern const XpuDecoder *const XPU_DECODERS[];

/* Checks @wanted against the model, or finds the one decoder that fits when it is NULL. */
const XpuDecoder *xpu_decoder_choose(const XpuDecoder *wanted, XpuModelView *model, XpuHead *head,
                                     GError **error);
